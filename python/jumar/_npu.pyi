class Printed:
    name: str
    file: str
    line: int
    parameters: list[str]
    mixed: bool
    jir: str
    linalg: str
    warnings: list[str]

def print_linalg(ttir: str, soc: str, folded: bool, imitating: bool) -> Printed: ...
