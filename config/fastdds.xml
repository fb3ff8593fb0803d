<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS's two default transports, with room for camera images. The sender's shared-memory
     segment is the one that counts, so give this profile to the camera driver too. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>ttacope_shm</transport_id>
      <type>SHM</type>
      <segment_size>33554432</segment_size>
      <port_queue_capacity>2048</port_queue_capacity>
    </transport_descriptor>
    <!-- On every interface, so that other machines stay in reach. -->
    <transport_descriptor>
      <transport_id>ttacope_udp</transport_id>
      <type>UDPv4</type>
      <sendBufferSize>16777216</sendBufferSize>
      <receiveBufferSize>16777216</receiveBufferSize>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="ttacope" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>ttacope_shm</transport_id>
        <transport_id>ttacope_udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
