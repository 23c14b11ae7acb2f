package store

// Tally is a row of the tallies table: what one node has seen of one executor's
// runs in a minute or an hour. Nodes write only their own rows, so they never wait for one another.
type Tally struct {
	ID int64
	// ExecutorID is zero in the rows that sum up all executors.
	ExecutorID     int64
	Span, BeginsAt int64
	Succeeded      int64
	Failed         int64
	Dropped        int64
	// Started counts scheduled runs, and LateSum and LateMax are about their lateness.
	Started, LateSum, LateMax int64
	ExpiresAt                 int64
}

// WriteTallies replaces rows, so that writing again after an unconfirmed commit counts nothing twice.
func (c *Conn) WriteTallies(rows []*Tally) error {
	if err := c.doIn("DELETE FROM ~tallies WHERE {id}", each(rows, func(t *Tally) int64 { return t.ID })); err != nil {
		return err
	}
	return insertRows(c, c.tallies, rows)
}

// Tallies sums the executors' rows for each span that begins at or after from. The same span may come several times.
func (c *Conn) Tallies(executorIDs []int64, span, from int64) ([]Tally, error) {
	return allIn[Tally](c, "SELECT begins_at, SUM(succeeded) AS succeeded, SUM(failed) AS failed, SUM(dropped) AS dropped, "+
		"SUM(started) AS started, SUM(late_sum) AS late_sum, MAX(late_max) AS late_max "+
		"FROM ~tallies WHERE span = ? AND begins_at >= ? AND {executor_id} GROUP BY begins_at", executorIDs, span, from)
}

// Add counts another tally in.
func (t *Tally) Add(other Tally) {
	t.Succeeded += other.Succeeded
	t.Failed += other.Failed
	t.Dropped += other.Dropped
	t.Started += other.Started
	t.LateSum += other.LateSum
	t.LateMax = max(t.LateMax, other.LateMax)
}

func each[From, To any](list []From, of func(From) To) []To {
	out := make([]To, len(list))
	for i, element := range list {
		out[i] = of(element)
	}
	return out
}
