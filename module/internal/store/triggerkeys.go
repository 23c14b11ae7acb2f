package store

import "github.com/belfryhq/belfry/module/internal/rules"

// TriggerKeys returns those of the keys that are stored, expired or not.
func (c *Conn) TriggerKeys(digests []string) ([]rules.TriggerKey, error) {
	return allNamed[rules.TriggerKey](c, "SELECT * FROM ~trigger_keys WHERE digest IN ?", digests)
}

// writeTriggerKeys stores keys, in place of those that are out of use.
func (c *Conn) writeTriggerKeys(keys []*rules.TriggerKey, outOfUse []string) error {
	for _, digest := range outOfUse {
		if err := c.do("DELETE FROM ~trigger_keys WHERE digest = ?", digest); err != nil {
			return err
		}
	}
	return insertRows(c, c.keys, keys)
}

// PostedWithKey returns the request digest, run and time of a trigger in the inbox that has the key, or the zero value.
func (c *Conn) PostedWithKey(digest string) (rules.Message, error) {
	return one[rules.Message](c, "SELECT request_digest, run_id, posted_at FROM ~inbox"+c.using("inbox_key")+" WHERE key_digest = ? AND key_digest <> '' LIMIT 1", digest)
}
