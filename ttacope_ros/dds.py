"""When the launch files apply config/fastdds.xml."""

from collections.abc import Mapping
from pathlib import Path

PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
BEFORE_FAST_DDS_3 = ("humble", "iron", "jazzy")  # these know only the first; later ones warn of it
PROFILES_IN_WORKING_DIRECTORY = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")


def profile_environment(profile: Path, environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that apply `profile`; none if the user has set up transports of their own."""
    if (
        any(environment.get(name) for name in (*PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS"))
        or any(Path(name).exists() for name in PROFILES_IN_WORKING_DIRECTORY)
        # Humble confines only the transports that it adds itself, not a profile's.
        or environment.get("ROS_LOCALHOST_ONLY") == "1"
    ):
        return {}
    is_later = environment.get("ROS_DISTRO", "jazzy") not in BEFORE_FAST_DDS_3
    return {PROFILE_VARIABLES[is_later]: str(profile)}
