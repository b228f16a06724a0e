"""A two-spool high-bypass turbofan in steady state, as a response surface.

The coefficients were fitted to ten operating points computed with NASA's pyCycle, and reproduce them to within 0.9%.
"""

import numpy as np

REGIMES = ["takeoff", "cruise"]
CONDITIONS = ["Nf", "P2", "T2", "Pamb"]
SENSORS = ["Nc", "P24", "Ps30", "T24", "T30", "T48", "Wf"]
MODULES = ["fan", "lpc", "hpc", "hpt", "lpt"]
HEALTH = [*(f"{module}_{part}" for module in MODULES for part in ("efficiency", "flow")), "bleed"]

_SEA_LEVEL_TEMPERATURE = 518.67  # °R
_SEA_LEVEL_PRESSURE = 14.696  # psia
_DESIGN_FAN_SPEED = 5041.0  # rpm, corrected

# A new engine's reading is a product of powers. Columns are SENSORS.
_LOG_SCALE = np.array([9.6465, 3.7163, 5.9247, 6.5664, 7.2419, 7.6999, 0.9194])
_POWERS = np.array([
    [0.5114, -0.0299, 0.0509, 0.9872, 0.9534, 1.0154, 0.7921],  # T2 over sea level's
    [0.0, 1.0, 1.0, 0.0, 0.0, 0.0, 1.0],  # P2 over sea level's: set by similarity, not fitted
    [0.4002, 1.6296, 2.4129, 0.5247, 0.7335, 1.0110, 3.3195],  # corrected fan speed over 4,650 rpm
    [-0.0045, 0.0315, 0.0032, 0.0102, -0.0003, 0.0276, 0.0471],  # P2 over Pamb
])  # fmt: skip

# Percent of each sensor per percent of each of HEALTH at a fixed fan speed, averaged over each regime's points.
INFLUENCE = np.array([
    [
        [-0.14, 0.55, -0.40, 0.04, -0.24, -0.54, -1.03],
        [0.17, -0.26, 0.90, -0.06, 0.29, 0.63, 1.64],
        [-0.09, -0.02, -0.08, -0.16, -0.16, -0.18, -0.23],
        [0.06, 1.02, 0.39, 0.33, 0.11, -0.11, 0.13],
        [0.13, -0.77, 0.03, -0.25, -0.41, -0.66, -0.62],
        [-0.21, -0.15, 0.00, -0.05, -0.09, -0.13, -0.12],
        [0.16, -0.99, 0.16, -0.32, 0.11, -0.85, -0.77],
        [-0.05, 0.19, -1.08, 0.06, -0.26, 0.17, 0.15],
        [-0.11, 0.60, -0.57, 0.19, -0.17, -0.53, -1.26],
        [0.15, -0.89, 0.42, -0.29, 0.16, -0.17, 0.29],
        [-0.06, -1.14, -0.37, -0.37, -0.11, 0.16, -0.04],
    ],
    [
        [-0.16, 0.75, -0.43, 0.09, -0.28, -0.63, -1.15],
        [0.23, -0.27, 1.39, -0.12, 0.39, 0.85, 2.36],
        [-0.10, -0.02, -0.10, -0.17, -0.19, -0.22, -0.27],
        [0.05, 1.19, 0.46, 0.36, 0.11, -0.13, 0.18],
        [0.13, -0.96, -0.05, -0.28, -0.41, -0.61, -0.62],
        [-0.21, -0.18, -0.01, -0.05, -0.09, -0.12, -0.12],
        [0.17, -1.25, 0.06, -0.36, 0.11, -0.81, -0.78],
        [-0.04, 0.22, -1.06, 0.06, -0.27, 0.14, 0.13],
        [-0.14, 0.93, -0.61, 0.27, -0.22, -0.67, -1.45],
        [0.17, -1.18, 0.37, -0.34, 0.18, -0.07, 0.38],
        [-0.05, -1.41, -0.51, -0.41, -0.11, 0.18, -0.15],
    ],
])  # fmt: skip


def inlet_conditions(altitude: np.ndarray, mach: np.ndarray, hot_day: np.ndarray, power: np.ndarray) -> np.ndarray:
    """(..., CONDITIONS) from feet, Mach number, °R above the standard day and corrected fan speed over design."""
    standard = _SEA_LEVEL_TEMPERATURE - 0.00356616 * altitude
    ambient = _SEA_LEVEL_PRESSURE * (standard / _SEA_LEVEL_TEMPERATURE) ** 5.2559
    ram = 1 + 0.2 * mach**2
    temperature = (standard + hot_day) * ram
    fan_speed = power * _DESIGN_FAN_SPEED * np.sqrt(temperature / _SEA_LEVEL_TEMPERATURE)
    return np.stack([fan_speed, ambient * ram**3.5, temperature, ambient], axis=-1)


def sensor_readings(conditions: np.ndarray, health: np.ndarray, regime: int) -> np.ndarray:
    """(..., SENSORS) without noise, from (..., CONDITIONS) and (..., HEALTH) in percent from a new engine."""
    fan_speed, pressure, temperature, ambient = np.moveaxis(conditions, -1, 0)
    theta = temperature / _SEA_LEVEL_TEMPERATURE
    ratios = [theta, pressure / _SEA_LEVEL_PRESSURE, fan_speed / np.sqrt(theta) / 4650, pressure / ambient]
    return np.exp(_LOG_SCALE + np.log(np.stack(ratios, axis=-1)) @ _POWERS + health @ INFLUENCE[regime] / 100)
