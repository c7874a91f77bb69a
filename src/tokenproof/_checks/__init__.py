"""One file for each kind of finding, beside the measurements that they share."""
