package xxlimport

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/belfryhq/belfry/module/internal/access"
	"github.com/belfryhq/belfry/module/internal/canonical"
	"github.com/belfryhq/belfry/module/internal/check"
	"github.com/belfryhq/belfry/module/internal/service"
	"github.com/belfryhq/belfry/module/internal/store"
	"github.com/belfryhq/belfry/module/job"
)

// userRole is stored by the first import that needs it, so that admins can widen it.
const userRole = "xxl-job-user"

var xxlHash = regexp.MustCompile(`^([0-9a-f]{32}|[0-9a-f]{64})$`)

func (m *importer) importUsers() error {
	switch {
	case m.in.SkipUsers:
		m.inform("The users were to be skipped.")
		return nil
	case len(m.in.Users) > 0 && (!m.c.LocalAccounts || m.c.AdminRole() == ""):
		for _, u := range m.in.Users {
			m.warn("These users are left out, as the scheduler has no local accounts with the built-in roles. Switch those on, or bind roles to the users' other identities.", userSubject(u))
		}
		return nil
	case !m.c.LocalAccounts:
		return nil
	}
	if err := m.c.LockAccess(m.Batch); err != nil {
		return err
	}
	accounts, err := m.Accounts()
	if err != nil {
		return err
	}
	executors, err := m.Executors()
	if err != nil {
		return err
	}
	onlyImported := !slices.ContainsFunc(executors, func(x store.Executor) bool { return x.Source != job.SourceImport })
	unseen, seen := map[string]store.Account{}, map[string]bool{}
	for _, account := range accounts {
		unseen[account.NameKey] = account
	}
	for _, u := range m.in.Users {
		key, err := check.Key("name", u.Name)
		if err != nil || seen[key] {
			m.warn("These users are left out, as their names cannot be those of accounts, or are another user's but for letter case or spaces.", userSubject(u))
			continue
		}
		account := unseen[key]
		delete(unseen, key)
		seen[key] = true
		isNew := account.NameKey == ""
		switch {
		case !isNew && account.Granted == "" || isNew && len(m.c.BindingsOf(job.KindAccount.Subject(key))) > 0:
			m.warn("These users are left out, as an account or a binding here has the name already, and may be someone else's.", userSubject(u))
		case isNew && m.earlier[accountMark(key)]:
			m.warn("These users' accounts have been deleted here since an earlier import, and do not come back.", userSubject(u))
		default:
			if err := m.importUser(u, account, onlyImported); err != nil {
				return err
			}
		}
	}
	for _, account := range accounts {
		if _, gone := unseen[account.NameKey]; gone && account.Granted != "" {
			m.warn("These users have been deleted there since an earlier import. Their accounts stay, without the roles that it gave them.", account.Name)
			if err := m.grant(account, nil, func(job.Binding) bool { return true }); err != nil {
				return err
			}
		}
	}
	return nil
}

func userSubject(u job.XXLUser) string { return fmt.Sprintf("%.60s", strings.TrimSpace(u.Name)) }

// importUser is for a user who has no account yet, or one from an earlier import.
func (m *importer) importUser(u job.XXLUser, account store.Account, onlyImported bool) (err error) {
	subject := job.KindAccount.Subject(canonical.Key(u.Name))
	everywhere := job.Binding{Subject: subject, Role: m.c.AdminRole()}
	var wanted []job.Binding
	_, already := m.c.FindBinding(everywhere)
	switch {
	case !u.Admin:
		wanted = m.userBindings(u, subject)
	case onlyImported || already:
		wanted = append(wanted, everywhere)
	default:
		m.warn("These admins get their role for the imported executors only, as the scheduler has others that were not theirs.", userSubject(u))
		for _, x := range m.chosen {
			wanted = append(wanted, bindingsFor(x, everywhere, func(int64) bool { return true })...)
		}
	}
	if account.NameKey == "" && len(wanted) == 0 && len(m.in.Only) > 0 {
		return nil // they come with their own executors
	}
	account, err = m.importPassword(u, account)
	if err != nil {
		return err
	}
	m.mark(accountMark(u.Name))
	m.report.Accounts = append(m.report.Accounts, account.Name)
	return m.grant(account, wanted, func(b job.Binding) bool {
		return b.Scope == job.Scope{} || len(m.in.Only) == 0 || !u.Admin && b.Role != userRole ||
			slices.ContainsFunc(m.chosen, func(x *executorPlan) bool { return x.row.Name == b.Scope.Executor })
	})
}

func (m *importer) userBindings(u job.XXLUser, subject job.Subject) (bindings []job.Binding) {
	// XXL-JOB compares them as text, so " 2" is not group 2.
	listed := strings.Split(u.Groups, ",")
	for _, item := range listed {
		if item != "" && !slices.ContainsFunc(m.in.Groups, func(g job.XXLGroup) bool { return item == strconv.FormatInt(g.ID, 10) }) {
			m.warn("A permission names no group, and is dropped.", withDetail(userSubject(u), fmt.Sprintf("%.60q", item)))
		}
	}
	for _, x := range m.chosen {
		has := func(groupID int64) bool { return slices.Contains(listed, strconv.FormatInt(groupID, 10)) }
		some := bindingsFor(x, job.Binding{Subject: subject, Role: userRole}, has)
		bindings = append(bindings, some...)
		if len(some) > 0 && some[0].Scope.Job != "" {
			m.warn("These users had only part of what is now one executor. They get those jobs, one by one, and cannot add others.", withDetail(userSubject(u), x.Name))
		}
	}
	if len(bindings) > 0 {
		m.inform("These users have the role xxl-job-user for their groups' jobs. To write scripts, or add jobs with a shared handler, they need a role with those permissions.", userSubject(u))
	}
	return bindings
}

// bindingsFor covers a whole executor only if all that it has came from the user's groups.
func bindingsFor(x *executorPlan, b job.Binding, has func(groupID int64) bool) (bindings []job.Binding) {
	if len(x.Groups) == 0 {
		return nil
	}
	b.Scope.Executor = x.row.Name
	if x.row.Source == job.SourceImport && !slices.ContainsFunc(x.Groups, func(g job.XXLGroup) bool { return !has(g.ID) }) {
		return []job.Binding{b}
	}
	for _, j := range x.jobs {
		b.Scope.Job = j.ours.Name
		if has(j.GroupID) && b.Scope.Job != "" {
			bindings = append(bindings, b)
		}
	}
	return bindings
}

// importPassword makes the account, or follows a change of its password there until it has been used or set here.
func (m *importer) importPassword(u job.XXLUser, account store.Account) (store.Account, error) {
	theirs := strings.ToLower(strings.TrimSpace(u.PasswordHash))
	hash := m.c.WrapXXLHash(theirs)
	if account.NameKey != "" && (!strings.HasPrefix(account.PasswordHash, access.XXLHashPrefix) || account.PasswordHash == hash) {
		return account, nil
	}
	if _, err := m.Seal(""); err != nil { // the hash needs this key from now on
		return account, job.Within("users", err)
	}
	if !xxlHash.MatchString(theirs) {
		m.warn("These users' passwords are not hashed as XXL-JOB does, so they cannot sign in until they are given new ones.", userSubject(u))
	}
	if slices.Contains(access.XXLHashes("123456"), theirs) {
		m.weak[job.WeakStockPassword] = append(m.weak[job.WeakStockPassword], "user "+userSubject(u))
	}
	if account.NameKey == "" {
		return store.Account{NameKey: canonical.Key(u.Name), Name: strings.TrimSpace(u.Name)}, m.c.AddAccount(m.Batch, u.Name, hash)
	}
	m.Audit(m.c.AuditEntry("account.set_password", account.Name, job.Scope{}, "", ""))
	return account, m.SetPassword(account.NameKey, hash)
}

// grant makes the bindings that are newly wanted, and removes those of earlier imports that this one covers and no longer wants.
// So what has been granted or revoked here stays that way.
func (m *importer) grant(account store.Account, wanted []job.Binding, covers func(job.Binding) bool) error {
	var before []job.Binding
	if err := json.Unmarshal([]byte(cmp.Or(account.Granted, "[]")), &before); err != nil {
		return err
	}
	fresh, granted := map[job.Binding]bool{}, append([]job.Binding{}, wanted...)
	for _, b := range wanted {
		fresh[b] = true
	}
	for _, b := range before {
		existing, exists := m.c.FindBinding(b)
		switch {
		case fresh[b]:
			delete(fresh, b)
		case !covers(b):
			granted = append(granted, b)
		case exists:
			if err := m.c.RemoveBindings(m.Batch, existing); err != nil {
				return err
			}
		}
	}
	for _, b := range wanted {
		if !fresh[b] {
			continue
		}
		if err := m.provideRole(b.Role); err != nil {
			return err
		}
		if err := m.c.AddBinding(m.Batch, b); err != nil {
			return err
		}
	}
	return m.SetGranted(account.NameKey, service.JSON(granted))
}

// provideRole stores userRole if that is the one wanted.
func (m *importer) provideRole(name string) error {
	if name != userRole {
		return nil
	}
	return m.c.EnsureRole(m.Batch, job.Role{
		Name: userRole, Description: "Does what a user of XXL-JOB could in their groups",
		Permissions: []job.Permission{job.MayRead, job.MayTrigger, job.MayPause, job.MayCancel, job.MayRerun, job.MayEdit},
	})
}
