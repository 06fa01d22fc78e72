//! The gateway through which a container reaches what its grant allows.
