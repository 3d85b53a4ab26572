"""Runs a trained policy on LiteRT."""

from collections import deque
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

from imitation_driver.policy.action_decoder import PolicyAction, decode_action
from imitation_driver.policy.feature_history import FeatureHistory
from imitation_driver.policy.metadata import PolicyFile, load_policy_file
from imitation_driver.policy.preprocessing import Image, compute_proximities

DEFAULT_FRAME_PERIOD = 1 / 15  # s; assumed between frames that have no stamp
# Tensors are identified by rank, because the converter keeps neither their names nor their order.
IMAGE_INPUT_RANK, HISTORY_INPUT_RANK, SONAR_INPUT_RANK = 4, 3, 2
SECTOR_OUTPUT_RANK, FEATURE_OUTPUT_RANK = 3, 2


class Policy:
    """A trained driving policy: `Policy(path).decide(bgr_frame)`. It is not thread-safe.

    Args:
        model: The path of a `.tflite` file from `rovuno policy train`, or that file once loaded.
    """

    def __init__(self, model: str | Path | PolicyFile) -> None:
        file = load_policy_file(Path(model)) if isinstance(model, str | Path) else model
        self.metadata = file.metadata
        self._config = file.metadata.training_config
        self.preprocessing = self._config.input
        self._interpreter = interpreter = Interpreter(model_content=file.flatbuffer, num_threads=1)
        interpreter.allocate_tensors()
        inputs_by_rank = {
            len(details["shape"]): interpreter.tensor(details["index"])
            for details in interpreter.get_input_details()
        }
        self._output_indices_by_rank = {
            len(details["shape"]): details["index"] for details in interpreter.get_output_details()
        }
        self._image_input = inputs_by_rank[IMAGE_INPUT_RANK]
        self._sonar_input = inputs_by_rank[SONAR_INPUT_RANK] if self.preprocessing.sonar else None
        self._history_input = inputs_by_rank[HISTORY_INPUT_RANK] if self._config.memory else None
        self.reset()

    def reset(self) -> None:
        """Discard all state from earlier frames, to start a new episode."""
        self.frame_stack: deque[Image] = deque(maxlen=self.preprocessing.stack)  # oldest first
        self._feature_history = FeatureHistory()
        self._stamp = 0.0
        self._previous_action: PolicyAction | None = None

    def decide(
        self,
        bgr: Image,
        ranges: Mapping[str, float] | None = None,
        *,
        may_stop: bool = True,
        stamp: float | None = None,
    ) -> PolicyAction:
        """Return the action for the next frame of an episode.

        Args:
            bgr: A uint8 BGR image of any size.
            ranges: Distances in m, by sonar name. Only a policy with `input.sonar` uses them.
            may_stop: If false, return the most probable action that moves the robot.
            stamp: The frame's capture time in s. By default, frames are 1/15 s apart.
        """
        stack = self.frame_stack
        preprocessed = self.preprocessing.preprocess_frame(bgr)
        stack.extend([preprocessed] * (1 if stack else self.preprocessing.stack))
        image = preprocessed if len(stack) == 1 else np.concatenate(stack, axis=2)
        proximities = compute_proximities(ranges or {}) if self._sonar_input else None
        return self.compute_action(image, proximities, may_stop=may_stop, stamp=stamp)

    def compute_action(
        self,
        image: Image,
        proximities: NDArray[np.float32] | None,
        *,
        may_stop: bool = True,
        stamp: float | None = None,
    ) -> PolicyAction:
        """Like `decide`, for an input that is already preprocessed and stacked."""
        output = self.run_network(image, proximities, stamp)
        self._previous_action = decode_action(
            output, self._config, may_stop=may_stop, previous_action=self._previous_action
        )
        return self._previous_action

    def run_network(
        self, image: Image, proximities: NDArray[np.float32] | None, stamp: float | None = None
    ) -> NDArray[np.float32]:
        """Return the raw (sectors, 3) output for a preprocessed input, and update the history."""
        self._image_input()[0] = image
        if self._sonar_input:
            self._sonar_input()[0] = proximities
        if self._history_input:
            self._stamp = self._stamp + DEFAULT_FRAME_PERIOD if stamp is None else stamp
            self._history_input()[0] = self._feature_history.advance_to(self._stamp)
        self._interpreter.invoke()
        if self._history_input:
            self._feature_history.record_features(self._get_output(FEATURE_OUTPUT_RANK))
        return self._get_output(SECTOR_OUTPUT_RANK)

    def _get_output(self, rank: int) -> NDArray[np.float32]:
        return self._interpreter.get_tensor(self._output_indices_by_rank[rank])[0]
