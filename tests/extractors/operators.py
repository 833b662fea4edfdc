"""Stand-ins for operators, as importing Airflow takes seconds."""

from ol_airflow_plugin import Extractor, Lineage, register_extractor


class Operator:
    task_id = "task"

    def __init__(self, **attributes):
        vars(self).update(attributes)


class Child(Operator): ...


class Grandchild(Child): ...


def extractor(name, operator=Operator, **steps):
    """Register an extractor whose steps are functions without arguments. By default it reads `test://x/NAME`."""
    steps = steps or {"on_start": lambda: Lineage(inputs=[f"test://x/{name}"])}
    methods = {key: lambda *_, step=step: step() for key, step in steps.items()}
    return register_extractor(operator)(type(name, (Extractor,), methods))
