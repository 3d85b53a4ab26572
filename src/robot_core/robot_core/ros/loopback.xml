<?xml version="1.0" encoding="UTF-8"?>
<!-- Discovery range LOCALHOST only turns multicast off: Fast DDS still listens on every interface,
     and accepts any machine that lists this one as a static peer. This transport is listed first,
     so it binds the ports, on loopback only. The profile is also complete without LOCALHOST, which
     adds shared memory to it. -->
<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>loopback</transport_id>
      <type>UDPv4</type>
      <maxInitialPeersRange>32</maxInitialPeersRange>
      <interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="loopback" is_default_profile="true">
    <rtps>
      <userTransports><transport_id>loopback</transport_id></userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
      <!-- Without multicast, a new participant such as `rovuno stop` discovers this one only at its
           next announcement. The default announcement period is 3 s. -->
      <builtin>
        <!-- An explicit unicast locator prevents the default multicast one. -->
        <metatrafficUnicastLocatorList><locator><udpv4/></locator></metatrafficUnicastLocatorList>
        <initialPeersList>
          <locator><udpv4><address>127.0.0.1</address></udpv4></locator>
        </initialPeersList>
        <discovery_config>
          <leaseAnnouncement><sec>0</sec><nanosec>300000000</nanosec></leaseAnnouncement>
        </discovery_config>
      </builtin>
    </rtps>
  </participant>
</profiles>
