"""The error that is shown to users as one message, with no traceback."""


class PerturblabError(ValueError):
    """Something that the user can put right."""


def damaged(path: object, cause: object) -> PerturblabError:
    return PerturblabError(
        f"{path} is damaged or unreadable ({cause}). If a run made it, delete it and run again."
    )
