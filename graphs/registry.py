"""Tables from the `name:` in a configuration to the class that it means."""


class Registry:
    """The components of one kind. Each is a dataclass, whose fields are its settings."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.components: dict[str, type] = {}

    def register[Component: type](self, component: Component) -> Component:
        """A class decorator that files `component` under its class name."""
        if component.__name__ in self.components:
            raise ValueError(f"a {self.kind} named {component.__name__} is already registered")
        self.components[component.__name__] = component
        return component


BACKBONES = Registry("backbone")
HEADS = Registry("head")
LOSSES = Registry("loss")
METRICS = Registry("metric")
OPTIMIZERS = Registry("optimizer")
SCHEDULES = Registry("schedule")
TRANSFORMS = Registry("transform")
DATASETS = Registry("data set")
