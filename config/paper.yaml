# The corridor car: an RC car on Motor Shield V2, with three sonars and a BLE module.
/**:
  ros__parameters:
    format_version: 1
    chassis:
      kind: steered
      # In a copy of this file, delete these two lines so that `rovuno tune` can replace them.
      max_speed: 1.0
      lag: 0.2
      length: 0.3
      width: 0.16
    color:
      count: 0
    sonar:
      front: true
      left: true
      right: true
/**/bridge:
  ros__parameters:
    baud: 9600
    firmware:
      motors: shield
      ble: true
