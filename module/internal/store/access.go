package store

import "github.com/belfryhq/belfry/module/job"

// Role is a row of the roles table.
type Role struct {
	NameKey string
	// Spec is the job.Role as JSON.
	Spec string
}

// Binding is a row of the bindings table.
type Binding struct {
	// Digest covers the other columns, case-folded.
	Digest        string
	Subject       job.Subject
	Role          string
	Executor, Job string
	// GrantedAt is when it was last asked for.
	GrantedAt int64
}

// Token is a row of the tokens table: an API token.
type Token struct {
	NameKey, Name string
	Hash          string
	// Executor and Job are the scope that it was made for.
	Executor, Job string
	// CreatedBy is its maker, or whoever has taken it over.
	CreatedBy job.Subject
	// MakerGroups has the groups that its maker was last seen in, as JSON.
	MakerGroups string
	// MakerRemoved keeps a later account or token of the maker's name from counting as the maker.
	MakerRemoved         bool
	CreatedAt, ExpiresAt int64
}

// Account is a row of the accounts table.
type Account struct {
	NameKey, Name string
	PasswordHash  string
	// Granted has the job.Bindings that imports have given it, as JSON. It is empty unless an import made the account.
	Granted   string
	CreatedAt int64
}

// Login is a row of the logins table: a browser's login or, without a subject, a set-up link.
type Login struct {
	Hash    string
	Subject job.Subject
	// Profile is the job.User as JSON.
	Profile string
	// Provider is empty for a local account. Hint is sealed.
	Provider, Hint       string
	Address              string
	CreatedAt, ExpiresAt int64
}

// Add stores a new row.
func Add[T Role | Binding | Token | Account | Login](c *Conn, row T) error {
	return c.db.Create(&row).Error
}

// Roles returns every stored role, by name.
func (c *Conn) Roles() ([]Role, error) { return all[Role](c, "SELECT * FROM ~roles ORDER BY name_key") }

// DeleteRole removes a role.
func (c *Conn) DeleteRole(key string) error {
	return c.do("DELETE FROM ~roles WHERE name_key = ?", key)
}

// Bindings returns every stored binding, by subject.
func (c *Conn) Bindings() ([]Binding, error) {
	return all[Binding](c, "SELECT * FROM ~bindings ORDER BY subject, executor, job, role")
}

// RenewBinding notes that a binding has been granted once more.
func (c *Conn) RenewBinding(digest string, at int64) error {
	return c.do("UPDATE ~bindings SET granted_at = ? WHERE digest = ?", at, digest)
}

// DeleteBinding removes a binding.
func (c *Conn) DeleteBinding(digest string) error {
	return c.do("DELETE FROM ~bindings WHERE digest = ?", digest)
}

// Tokens returns every API token, by name.
func (c *Conn) Tokens() ([]Token, error) {
	return all[Token](c, "SELECT * FROM ~tokens ORDER BY name_key")
}

// DeleteToken removes an API token.
func (c *Conn) DeleteToken(key string) error {
	return c.do("DELETE FROM ~tokens WHERE name_key = ?", key)
}

// SetMaker gives a token another maker.
func (c *Conn) SetMaker(key string, maker job.Subject, groups string) error {
	return c.do("UPDATE ~tokens SET created_by = ?, maker_groups = ?, maker_removed = FALSE WHERE name_key = ?", string(maker), groups, key)
}

// SetMakerGroups changes all of a maker's tokens.
func (c *Conn) SetMakerGroups(maker job.Subject, groups string) error {
	return c.do("UPDATE ~tokens SET maker_groups = ? WHERE created_by = ?", groups, string(maker))
}

// MarkMakerRemoved changes all of a maker's tokens.
func (c *Conn) MarkMakerRemoved(maker job.Subject) error {
	return c.do("UPDATE ~tokens SET maker_removed = TRUE WHERE created_by = ?", string(maker))
}

// Accounts returns every account, by name.
func (c *Conn) Accounts() ([]Account, error) {
	return all[Account](c, "SELECT * FROM ~accounts ORDER BY name_key")
}

// Account returns the account with that key, or the zero value.
func (c *Conn) Account(key string) (Account, error) {
	return one[Account](c, "SELECT * FROM ~accounts WHERE name_key = ?", key)
}

// LockAccount is Account for a transaction that depends on the password staying as it is.
func (c *Conn) LockAccount(key string) (Account, error) {
	return one[Account](c, "SELECT * FROM ~accounts WHERE name_key = ?"+c.forUpdate(), key)
}

// SetPassword replaces an account's password hash.
func (c *Conn) SetPassword(key, hash string) error {
	return c.do("UPDATE ~accounts SET password_hash = ? WHERE name_key = ?", hash, key)
}

// SetGranted replaces what imports have given an account.
func (c *Conn) SetGranted(key, granted string) error {
	return c.do("UPDATE ~accounts SET granted = ? WHERE name_key = ?", granted, key)
}

// DeleteAccount removes an account.
func (c *Conn) DeleteAccount(key string) error {
	return c.do("DELETE FROM ~accounts WHERE name_key = ?", key)
}

// Login returns the login with that hash if it has not expired, or the zero value.
func (c *Conn) Login(hash string, now int64) (Login, error) {
	return one[Login](c, "SELECT * FROM ~logins WHERE hash = ? AND expires_at > ?", hash, now)
}

// Logins returns the latest logins that have not expired.
func (c *Conn) Logins(now int64, limit int) ([]Login, error) {
	return all[Login](c, "SELECT * FROM ~logins WHERE expires_at > ? AND subject <> '' ORDER BY created_at DESC LIMIT ?", now, limit)
}

// SetProfile changes all of a subject's logins.
func (c *Conn) SetProfile(subject job.Subject, profile string) error {
	return c.do("UPDATE ~logins SET profile = ? WHERE subject = ?", profile, string(subject))
}

// DeleteLogin ends a login.
func (c *Conn) DeleteLogin(hash string) error {
	return c.do("DELETE FROM ~logins WHERE hash = ?", hash)
}

// DeleteLogins ends a subject's logins, and returns how many had not expired.
func (c *Conn) DeleteLogins(subject job.Subject, now int64) (int64, error) {
	result := c.db.Exec(c.sql("DELETE FROM ~logins WHERE subject = ? AND expires_at > ?"), string(subject), now)
	return result.RowsAffected, result.Error
}

// CountTry counts one more try, and returns how many there have been in the
// window that the first of them opened. If this is the first, the window ends at until.
func (c *Conn) CountTry(digest string, now, until int64) (int64, error) {
	if err := c.do("DELETE FROM ~tries WHERE digest = ? AND expires_at <= ?", digest, now); err != nil {
		return 0, err
	}
	if err := c.do("INSERT INTO ~tries (digest, tries, expires_at) VALUES (?, 1, ?) "+c.orAdd("tries", "digest", "tries"), digest, until, 1); err != nil {
		return 0, err
	}
	return one[int64](c, "SELECT tries FROM ~tries WHERE digest = ?", digest)
}

// UncountTry takes back a try that succeeded.
func (c *Conn) UncountTry(digest string) error {
	return c.do("UPDATE ~tries SET tries = tries - 1 WHERE digest = ? AND tries > 0", digest)
}
