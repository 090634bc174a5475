"""Graph capture, which Jumar lacks. The classes exist because programs name them in annotations as they load."""

__all__ = ["ExternalEvent", "NPUGraph"]


class NeedsGraphCapture:
    def __init__(self, *args: object, **kwargs: object) -> None:
        raise NotImplementedError(f"Jumar does not provide {type(self).__name__}: it has no graph capture. Run eagerly")


class NPUGraph(NeedsGraphCapture):
    pass


class ExternalEvent(NeedsGraphCapture):
    pass
