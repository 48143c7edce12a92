"""IREE's ops on tensors, from its input up to the `flow` dialect. They come in through `opt=`."""
