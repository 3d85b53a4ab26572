"""The wire protocol, the transports to the Uno, and the bridge that arms and drives its motors."""
