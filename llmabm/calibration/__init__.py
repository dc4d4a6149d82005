"""Polling an LLM as groups of people, and calibrating it on their answers."""

from llmabm.calibration.calibrating import Calibration, calibrate
from llmabm.calibration.comparison import Comparison
from llmabm.calibration.polling import Poll, poll

__all__ = ["Calibration", "Comparison", "Poll", "calibrate", "poll"]
