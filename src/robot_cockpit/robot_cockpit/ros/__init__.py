"""The ROS interface of the cockpit: its subscriptions, publishers and service clients."""
