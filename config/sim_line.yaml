# The simulated line robot: two wheels and three colour sensors.
/**:
  ros__parameters:
    format_version: 1
    chassis:
      kind: differential
    color:
      count: 3
    tuning:
      automatic: false  # the default parameters describe the nominal drivetrain
