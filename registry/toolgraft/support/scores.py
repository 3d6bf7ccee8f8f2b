from toolgraft.catalog._scores import *  # noqa: F403
