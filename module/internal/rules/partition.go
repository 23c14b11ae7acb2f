package rules

// Partition is one of the fixed parts into which live work and history are divided. They are numbered from 1.
type Partition int64

// Partitions is their number. Stored rows depend on it.
const Partitions = 64

// PartitionOf returns a job's.
func PartitionOf(jobID int64) Partition { return Partition(jobID%Partitions + 1) }
