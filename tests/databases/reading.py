"""Short views of an event, so that a test can compare all of one aspect at once."""


def names(event, side):
    return sorted(dataset["name"] for dataset in event.get(side, []))


def flow(event):
    return names(event, "inputs"), names(event, "outputs")


def namespaces(event):
    return {dataset["namespace"] for side in ("inputs", "outputs") for dataset in event.get(side, [])}


def dataset(event, side, name):
    (found,) = (dataset for dataset in event[side] if dataset["name"] == name)
    return found


def facet(event, side, name, key):
    return dataset(event, side, name).get("facets", {}).get(key, {})


def schema(event, side, name):
    return [
        (field["name"], field.get("type")) for field in facet(event, side, name, "schema").get("fields", [])
    ]


def counts(event, side):
    kind = side.removesuffix("s")
    return {
        dataset["name"]: dataset.get(f"{kind}Facets", {}).get(f"{kind}Statistics", {}).get("rowCount")
        for dataset in event.get(side, [])
    }


def change(event, name):
    return facet(event, "outputs", name, "lifecycleStateChange").get("lifecycleStateChange")


def edges(event, name):
    """Each way in which a column reaches output `name`. The whole table is `*`."""
    lineage = facet(event, "outputs", name, "columnLineage")
    targets = {column: body["inputFields"] for column, body in lineage.get("fields", {}).items()}
    return {
        f"{source['name']}.{source['field']} > {target} {how['type']} {how['subtype']}"
        + (" masked" if how.get("masking") else "")
        for target, sources in (targets | {"*": lineage.get("dataset", [])}).items()
        for source in sources
        for how in source["transformations"]
    }


def gaps(event):
    errors = event["run"]["facets"].get("extractionError", {}).get("errors", [])
    return [error["errorMessage"] for error in errors]


def sql(event):
    return event["job"]["facets"].get("sql", {}).get("query", "")


def assertions(event, name):
    found = dataset(event, "inputs", name).get("inputFacets", {}).get("dataQualityAssertions", {})
    return [(it["assertion"], it.get("column"), it["success"]) for it in found.get("assertions", [])]
