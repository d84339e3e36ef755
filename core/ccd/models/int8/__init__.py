"""Everything that is written against OpenVINO and NNCF. Import them nowhere else.

Both send usage data, from the moment they are imported, unless their telemetry package cannot be imported: then they
use stubs of their own. Hiding it from this process leaves the user's settings alone.
"""

import os
import sys

sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
# For a notebook that has imported OpenVINO already. It is read before each message.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
