package store

// TriggerKey is a row of the trigger_keys table: an idempotency key in use.
type TriggerKey struct {
	// Digest covers the job, the caller and the key.
	Digest string
	// RequestDigest covers the parameters and the time asked for.
	RequestDigest string
	RunID         int64
	ExpiresAt     int64
}

// TriggerKeys returns those of the keys that are stored, expired or not.
func (c *Conn) TriggerKeys(digests []string) ([]TriggerKey, error) {
	return allNamed[TriggerKey](c, "SELECT * FROM ~trigger_keys WHERE digest IN ?", digests)
}

// WriteTriggerKeys stores keys, in place of those that are out of use.
func (c *Conn) WriteTriggerKeys(keys []*TriggerKey, outOfUse []string) error {
	for _, digest := range outOfUse {
		if err := c.do("DELETE FROM ~trigger_keys WHERE digest = ?", digest); err != nil {
			return err
		}
	}
	return insertRows(c, c.keys, keys, false)
}

// PostedWithKey returns the request digest, run and time of a trigger in the inbox that has the key, or the zero value.
func (c *Conn) PostedWithKey(digest string) (Message, error) {
	return one[Message](c, "SELECT request_digest, run_id, posted_at FROM ~inbox"+c.using("inbox_key")+" WHERE key_digest = ? AND key_digest <> '' LIMIT 1", digest)
}
