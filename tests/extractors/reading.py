"""Short forms of what an event says."""


def names(event, side):
    return sorted((dataset["namespace"], dataset["name"]) for dataset in event[side])


def dataset(event, side, name):
    (found,) = (dataset for dataset in event[side] if dataset["name"] == name)
    return found


def statistics(event, side, name):
    kind = side.removesuffix("s")
    facet = dataset(event, side, name)[f"{kind}Facets"][f"{kind}Statistics"]
    return {key: value for key, value in facet.items() if not key.startswith("_")}


def errors(event):
    facet = event["run"]["facets"].get("extractionError", {"errors": []})
    return [(error["task"].rpartition(".")[2], error["errorMessage"]) for error in facet["errors"]]


def sources(event, name):
    fields = dataset(event, "outputs", name)["facets"]["columnLineage"]["fields"]
    return {
        column: [(source["namespace"], source["name"], source["field"]) for source in field["inputFields"]]
        for column, field in fields.items()
    }


def uris(datasets):
    """Of the model's datasets, not an event's."""
    return [f"{dataset.namespace}/{dataset.name}" for dataset in datasets]


def causes(lineage):
    return {gap.source.rpartition(".")[2]: gap.cause for gap in lineage.gaps}
