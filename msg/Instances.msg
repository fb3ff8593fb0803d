# Masks from your own segmenter, in place of the built-in one.

std_msgs/Header header  # the colour image's
sensor_msgs/Image ids   # mono8, mono16 or 32SC1, the size of the colour image
Instance[] instances    # pixels whose id is not listed are background
