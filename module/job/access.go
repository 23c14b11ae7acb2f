package job

import (
	"context"
	"time"
)

// Permission is one thing that a user may be allowed, within a [Scope].
type Permission string

const (
	// MayRead shows jobs, runs, logs and instances, and with the widest scope the nodes.
	MayRead Permission = "read"
	// MayTrigger starts runs, and shows the runs that the user has started.
	MayTrigger Permission = "trigger"
	// MayPause pauses and resumes jobs, and for a whole executor drains its instances.
	MayPause Permission = "pause"
	// MayCancel cancels runs.
	MayCancel Permission = "cancel"
	// MayRerun reruns runs, and starts and cancels backfills.
	MayRerun Permission = "rerun"
	// MayEdit creates, changes and deletes jobs, and with the widest scope calendars.
	MayEdit Permission = "edit"
	// MayEditExecutors is needed beside MayEdit to create, change or delete an executor.
	MayEditExecutors Permission = "executors"
	// MayEditHTTPJobs is needed beside MayEdit to write the request of an HTTP job.
	MayEditHTTPJobs Permission = "http_jobs"
	// MayEditScripts is needed beside MayEdit to write a script.
	MayEditScripts Permission = "scripts"
	// MayShareHandlers is needed beside MayEdit to give a job a shared handler.
	MayShareHandlers Permission = "shared_handlers"
	// MaySetAddresses decides where an executor's work is sent: it sets hand-entered addresses and the executor's token.
	MaySetAddresses Permission = "addresses"
	// MayManageAccess binds roles and makes API tokens, and with the widest scope manages roles, accounts and logins, and accepts a leap of the clock.
	MayManageAccess Permission = "access"
	// MayAudit shows the audit trail.
	MayAudit Permission = "audit"
)

// Permissions returns all there are.
func Permissions() []Permission {
	return []Permission{
		MayRead, MayTrigger, MayPause, MayCancel, MayRerun,
		MayEdit, MayEditExecutors, MayEditHTTPJobs, MayEditScripts, MayShareHandlers, MaySetAddresses, MayManageAccess, MayAudit,
	}
}

// Scope is one job, one executor with all its jobs, or, if zero, everything.
// It holds by name, also for what does not exist yet.
type Scope struct {
	Executor string `json:"executor,omitempty"`
	Job      string `json:"job,omitempty"`
}

func (s Scope) String() string {
	switch {
	case s.Executor == "":
		return "everything"
	case s.Job == "":
		return "executor " + s.Executor
	}
	return "job " + Ref(s).String()
}

// Authorizer decides what users may do. Its methods are called for every request, concurrently.
type Authorizer interface {
	// Allows reports whether the user has the permission for the whole of the scope, whose names are case-folded.
	Allows(ctx context.Context, user User, p Permission, scope Scope) (bool, error)
	// Scopes returns all those in which the user has the permission. Lists are filtered by them.
	Scopes(ctx context.Context, user User, p Permission) ([]Scope, error)
}

// Access makes an [Authorizer] of roles and bindings, which Belfry stores. Package rbac has one.
type Access interface {
	// Fixed returns the roles and bindings that are built in or configured.
	Fixed() Policy
	// Compile is called with the fixed and the stored ones together, case-folded, whenever they have changed.
	Compile(Policy) (Authorizer, error)
}

// Policy says who may do what.
type Policy struct {
	Roles    []Role
	Bindings []Binding
}

// Role is a named set of permissions.
type Role struct {
	Name        string       `json:"name"`
	Description string       `json:"description,omitempty"`
	Permissions []Permission `json:"permissions"`
	// Fixed is set in lists for a role that is built in or configured, and so cannot be changed through the API.
	Fixed bool `json:"fixed,omitempty"`
}

// Binding gives a subject a role within a scope.
type Binding struct {
	Subject Subject `json:"subject"`
	Role    string  `json:"role"`
	Scope   Scope   `json:"scope,omitzero"`
	// Fixed is set in lists for a binding that is configured.
	Fixed bool `json:"fixed,omitempty"`
}

// AccessAPI is the part of [API] that manages who may do what. Nobody can grant,
// or take over, a permission that they do not have themselves in that scope.
type AccessAPI interface {
	// WhoAmI returns the caller, and the bindings that apply to it. It needs no permission.
	WhoAmI(ctx context.Context) (User, []Binding, error)
	// ListRights returns what the caller may do in each of up to 1,000 scopes. It needs no permission.
	ListRights(ctx context.Context, scopes []Scope) ([]Rights, error)

	ListRoles(ctx context.Context) ([]Role, error)
	// SaveRole creates or replaces a custom role.
	SaveRole(ctx context.Context, r Role) error
	// DeleteRole removes a custom role that no binding uses.
	DeleteRole(ctx context.Context, name string) error

	// ListBindings returns the bindings in the scopes whose access the caller manages.
	ListBindings(ctx context.Context) ([]Binding, error)
	// Bind adds a binding, unless it exists.
	Bind(ctx context.Context, b Binding) error
	Unbind(ctx context.Context, b Binding) error

	// CreateToken makes an API token, and returns its secret, which is never shown again.
	// Whenever it is used, it may do only what its maker then may.
	CreateToken(ctx context.Context, t TokenRequest) (info TokenInfo, secret string, err error)
	// ListTokens returns the tokens that the caller may revoke.
	ListTokens(ctx context.Context) ([]TokenInfo, error)
	// RevokeToken removes a token and its bindings, and suspends the tokens that it has made.
	RevokeToken(ctx context.Context, name string) error
	// TakeOverToken makes the caller a token's maker. Its secret, roles and expiry stay as they are.
	TakeOverToken(ctx context.Context, name string) error

	// RotateExecutorToken gives an executor a new token, and returns it. An empty
	// token is generated. The old one stays valid until FinishRotation.
	RotateExecutorToken(ctx context.Context, executor, token string) (string, error)
	// FinishRotation ends the old token, and removes the instances that still use it.
	FinishRotation(ctx context.Context, executor string) error

	ListAccounts(ctx context.Context) ([]AccountInfo, error)
	// CreateAccount adds a local account, which has no role yet.
	CreateAccount(ctx context.Context, name, password string) error
	// SetPassword changes an account's password, and ends its logins. An account that changes its own gives the current one.
	SetPassword(ctx context.Context, name, password, current string) error
	// DeleteAccount removes an account with its bindings and logins.
	DeleteAccount(ctx context.Context, name string) error

	// ListLogins returns the latest 1,000 logins that have not ended, newest first.
	ListLogins(ctx context.Context) ([]LoginInfo, error)
	// RevokeLogins ends all of a subject's logins, and returns how many there were.
	RevokeLogins(ctx context.Context, subject Subject) (int, error)

	// ListAudit returns a page of the audit trail, newest first, and the next page's token if there is one.
	ListAudit(ctx context.Context, q AuditQuery) (entries []AuditEntry, next string, err error)
}

// Rights are the permissions that a caller has in a scope.
type Rights struct {
	// Whole holds for all of the scope, and Part for at least some of it.
	Whole []Permission `json:"whole,omitempty"`
	Part  []Permission `json:"part,omitempty"`
}

// TokenRequest describes an API token to be made.
type TokenRequest struct {
	Name string
	// Role is bound to the token within Scope. Both stay empty where the host has an Authorizer of its own.
	Role  string
	Scope Scope
	// Lifetime defaults to a year. A token cannot make one that outlives it.
	Lifetime Duration
}

// TokenInfo is an API token, without its secret.
type TokenInfo struct {
	Name     string    `json:"name"`
	Bindings []Binding `json:"bindings,omitempty"`
	// CreatedBy is its maker, or whoever has taken it over.
	CreatedBy Subject    `json:"created_by"`
	CreatedAt time.Time  `json:"created_at"`
	ExpiresAt time.Time  `json:"expires_at"`
	State     TokenState `json:"state,omitempty"`
	// Reason says why it is reduced or suspended.
	Reason string `json:"reason,omitempty"`
	// ReasonPhrase is Reason with its code and arguments.
	ReasonPhrase *Phrase `json:"reason_phrase,omitempty"`
}

// TokenState says how much of a token's roles its maker's present rights leave it. It says nothing of expiry.
type TokenState string

// The states of a token, which has all, some or none of its permissions.
const (
	TokenActive    TokenState = "active"
	TokenReduced   TokenState = "reduced"
	TokenSuspended TokenState = "suspended"
)

// AccountInfo is a local account.
type AccountInfo struct {
	Name      string    `json:"name"`
	CreatedAt time.Time `json:"created_at"`
}

// LoginInfo is a browser's login through a local account or a [Provider].
type LoginInfo struct {
	User User `json:"user"`
	// Address is the IP address that signed in.
	Address   string    `json:"address,omitempty"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at"`
}

// AuditEntry records one change or action. It was committed together with it.
type AuditEntry struct {
	At    time.Time `json:"at"`
	Actor Subject   `json:"actor"`
	// ActorName is the actor's name for people, if it has one.
	ActorName string `json:"actor_name,omitempty"`
	// Address is the IP address that the request came from. It is empty in process.
	Address string `json:"address,omitempty"`
	// Action is a noun and a verb, such as "job.update" or "run.cancel".
	Action string `json:"action"`
	// Target is the name or id of what was acted on, and Scope, case-folded, is where that lies.
	Target string `json:"target"`
	Scope  Scope  `json:"scope,omitzero"`
	// Before and After are JSON, without secrets. They are empty where there is nothing to show.
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}

// AuditQuery selects audit entries. Zero fields select all.
type AuditQuery struct {
	Scope Scope
	Actor Subject
	// NoTriggers leaves out triggers, which may far outnumber the rest.
	NoTriggers bool
	Page       Page
}
