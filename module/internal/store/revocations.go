package store

// Revocation is a row of the revocations table. It tells nodes that access was ended on purpose, which a missing row cannot.
type Revocation struct {
	// Digest is a token's hash, a binding's digest or an account's subject.
	Digest  string
	EndedAt int64
}

// revocationAge is in milliseconds. A node that has read a revocation keeps it longer.
const revocationAge = 30 * 24 * 60 * 60 * 1000

// Revocations returns the recent ones.
func (c *Conn) Revocations() ([]Revocation, error) {
	return all[Revocation](c, "SELECT * FROM ~revocations")
}

// Revoke stores a revocation, and removes those that are old.
func (c *Conn) Revoke(digest string, now int64) error {
	err := c.do("DELETE FROM ~revocations WHERE digest = ? OR ended_at < ?", digest, now-revocationAge)
	if err != nil {
		return err
	}
	return c.do("INSERT INTO ~revocations (digest, ended_at) VALUES (?, ?)", digest, now)
}
