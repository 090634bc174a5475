"""Ranks, teams and barriers."""

from jumar.dist.heap import job

ACLSHMEM_TEAM_INVALID = -1
ACLSHMEM_TEAM_WORLD = 0


def my_pe() -> int:
    return job().rank


def pe_count() -> int:
    return job().size


def team_my_pe(team: int) -> int:
    return job().translate(ACLSHMEM_TEAM_WORLD, my_pe(), team)


def team_n_pes(team: int) -> int:
    return job().team_size(team) or -1


def team_translate_pe(src_team: int, src_pe: int, dest_team: int) -> int:
    return job().translate(src_team, src_pe, dest_team)


def team_split_strided(parent: int, start: int, stride: int, size: int) -> int:
    return job().split_strided(parent, start, stride, size)


def team_split_2d(parent: int, x_range: int) -> tuple[int, int]:
    return job().split_2d(parent, x_range)


def team_destroy(team: int) -> None:
    job().destroy_team(team)


def aclshmem_barrier(team: int) -> None:
    job().barrier(team)


def aclshmem_barrier_all() -> None:
    job().barrier(ACLSHMEM_TEAM_WORLD)
