package store

import (
	"cmp"
	"math"

	"github.com/belfryhq/belfry/module/job"
)

// MySQL hangs up on a statement that is longer than its max_allowed_packet.

// leastPacket has room for any run, and for a stretch of its log.
const leastPacket = 1 << 20

func (s *Store) packetLimit() int { return cmp.Or(s.traits.maxPacket, math.MaxInt32) }

func statementSize(text string, args []any) int {
	size := len(text)
	for _, arg := range args {
		value, _ := arg.(string)
		size += bytesPerCell + len(value)
	}
	return size
}

// checkPacket refuses a row that cannot be sent, with an error that says why.
func (c *Conn) checkPacket(text string, args []any) error {
	size := statementSize(text, args)
	if size > c.packetLimit() {
		return job.Errorf(job.ErrRefused, "storing this takes %d bytes, and the database's max_allowed_packet is %d; raise that and restart the nodes", size, c.traits.maxPacket)
	}
	return nil
}
