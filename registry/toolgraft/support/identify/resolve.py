"""From what the user typed to an identity."""

from toolgraft._errors import UsageError
from toolgraft._registry import installed
from toolgraft.catalog._models import find_family
from toolgraft.support.identify.identity import Identity, family_reasons, of_catalogue


def identify(model: str, *, online: bool = True) -> Identity:
    families = installed().models.values()
    for family in families:
        for row in family.models:
            if model.lower() in (row.id.lower(), row.id.lower().rpartition("/")[2]):
                return of_catalogue(family, row)
    if found := find_family(model, families):
        evidence = (f"By its name alone, it is of the family {found.name}.",)
        return Identity(
            model, found, None, found.format, found.architectures, family_reasons(found), evidence
        )
    raise UsageError(f"The model {model!r} is not in the catalogue; give its folder.")
