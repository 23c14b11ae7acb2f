package adminui

import (
	"cmp"
	"slices"
	"strings"

	"github.com/belfryhq/belfry/module/job"
)

// grants is what the forms that give a role offer.
type grants struct {
	roles     []job.Role
	executors []string
	// subjects are those that have been seen.
	subjects []choice
}

func (v *view) getGrants() (g grants, err error) {
	if g.roles, err = v.API.ListRoles(v.ctx); err != nil {
		return g, err
	}
	g.executors, err = v.executorsWhere(job.MayManageAccess)
	return g, err
}

// grantable leaves out the roles that have more than the visitor has anywhere.
func (v *view) grantable(roles []job.Role) (choices []choice) {
	for _, role := range roles {
		if !slices.ContainsFunc(role.Permissions, func(p job.Permission) bool { return !v.mayAnywhere(p) }) {
			choices = append(choices, choice{role.Name, role.Name + choose(role.Description != "", " — "+clip(v.roleDescription(role), 60), "")})
		}
	}
	return choices
}

func (v *view) roleDescription(role job.Role) string {
	return choose(role.Fixed, v.Fixed(role.Description), role.Description)
}

func showBindings(v *view) error {
	bindings, err := v.API.ListBindings(v.ctx)
	if err != nil {
		return err
	}
	g, err := v.getGrants()
	if err != nil {
		return err
	}
	accounts, logins, err := v.getUsers()
	if optional(err) != nil {
		return err
	}
	for _, account := range accounts {
		g.subjects = append(g.subjects, choice{string(job.KindAccount.Subject(account.Name)), account.Name})
	}
	for _, login := range logins {
		for subject := range login.User.Subjects() {
			g.subjects = append(g.subjects, choice{string(subject), choose(subject == login.User.Subject(), login.User.Name, "")})
		}
	}
	slices.SortStableFunc(g.subjects, func(a, b choice) int { return cmp.Compare(a.value, b.value) })
	g.subjects = slices.CompactFunc(g.subjects, func(a, b choice) bool { return strings.EqualFold(a.value, b.value) })
	slices.SortStableFunc(bindings, func(a, b job.Binding) int { return cmp.Compare(a.Subject, b.Subject) })
	bindings = slices.DeleteFunc(bindings, func(b job.Binding) bool {
		return !strings.Contains(fold(string(b.Subject)+" "+b.Role+" "+job.Ref(b.Scope).String()), fold(v.param("q")))
	})
	return v.render(v.bindingsPage(pageOf(v, bindings), g))
}

// pageOf cuts a list that the API gives whole.
func pageOf[T any](v *view, all []T) listed[T] {
	from := int(min(max(0, id(v.param("page"))), int64(len(all))))
	to := min(from+pageSize, len(all))
	return listed[T]{items: all[from:to], next: choose(to < len(all), itoa(to), "")}
}

func (v *view) readScope() job.Scope {
	return job.Scope{Executor: v.param("scope.executor"), Job: v.param("scope.job")}
}

func (v *view) readBinding() job.Binding {
	return job.Binding{Subject: job.Subject(v.param("subject")), Role: v.param("role"), Scope: v.readScope()}
}

func bind(v *view) error { return v.done(v.API.Bind(v.ctx, v.readBinding()), "", v.T("Granted")) }

func (v *view) revokeQuestion(b job.Binding) string {
	question := v.T("Take the role %s for %s from %s?", b.Role, v.scopeWords(b.Scope), b.Subject) +
		" " + v.T("The API tokens that they have made lose these rights too.")
	if slices.Contains(slices.Collect(v.User.Subjects()), b.Subject) {
		question += " " + v.T("That is your own role. Without it you may be locked out, and unable to take it back.")
	}
	return question
}

func unbind(v *view) error { return v.done(v.API.Unbind(v.ctx, v.readBinding()), "", v.T("Revoked")) }

func showRoles(v *view) error {
	roles, err := v.API.ListRoles(v.ctx)
	if err != nil {
		return err
	}
	return v.render(v.rolesPage(roles))
}

func roleForm(role *job.Role) form {
	return form{"name": word(&role.Name), "description": word(&role.Description), "permissions": ticks(&role.Permissions)}
}

func saveRole(v *view) error {
	roles, err := v.API.ListRoles(v.ctx)
	if err != nil {
		return err
	}
	var role job.Role
	i := slices.IndexFunc(roles, func(other job.Role) bool { return strings.EqualFold(other.Name, v.param("name")) })
	if i >= 0 {
		role = roles[i]
	}
	if v.param("base") != "" {
		err = unchanged(v, role)
	} else if i >= 0 {
		err = job.Within("name", job.Errorf(job.ErrTaken, "%s", v.T("Another role has that name.")))
	}
	if err == nil {
		err = roleForm(&role).read(v.r.PostForm)
	}
	if err == nil {
		err = v.API.SaveRole(v.ctx, role)
	}
	return v.done(err, v.url("/access/roles"), v.T("Saved"))
}

func deleteRole(v *view) error {
	return v.done(v.API.DeleteRole(v.ctx, v.param("name")), "", v.T("Deleted"))
}

func showTokens(v *view) error {
	tokens, err := v.API.ListTokens(v.ctx)
	if err != nil {
		return err
	}
	g, err := v.getGrants()
	if err != nil {
		return err
	}
	return v.render(v.tokensPage(pageOf(v, tokens), g))
}

func createToken(v *view) error {
	t := job.TokenRequest{Name: v.param("name"), Role: v.param("role"), Scope: v.readScope()}
	if err := (form{"lifetime": duration(&t.Lifetime)}).read(v.r.Form); err != nil {
		return err
	}
	_, secret, err := v.API.CreateToken(v.ctx, t)
	return v.reveal(secret, err)
}

func revokeToken(v *view) error {
	return v.done(v.API.RevokeToken(v.ctx, v.param("name")), "", v.T("Revoked"))
}

func takeOverToken(v *view) error {
	return v.done(v.API.TakeOverToken(v.ctx, v.param("name")), "", v.T("Taken over"))
}

func (v *view) getUsers() (accounts []job.AccountInfo, logins []job.LoginInfo, err error) {
	if logins, err = v.API.ListLogins(v.ctx); err == nil && v.site.LocalAccounts {
		accounts, err = v.API.ListAccounts(v.ctx)
	}
	return accounts, logins, err
}

func showUsers(v *view) error {
	accounts, logins, err := v.getUsers()
	if err != nil {
		return err
	}
	return v.render(v.usersPage(accounts, pageOf(v, logins)))
}

// newPassword is not trimmed.
func (v *view) newPassword() (string, error) {
	if v.r.PostForm.Get("password") != v.r.PostForm.Get("again") {
		return "", job.Invalid("again", "the two passwords differ")
	}
	return v.r.PostForm.Get("password"), nil
}

func createAccount(v *view) error {
	password, err := v.newPassword()
	if err == nil {
		err = v.API.CreateAccount(v.ctx, v.param("name"), password)
	}
	return v.done(err, "", v.T("The account can do nothing until it is granted a role"))
}

func setPassword(v *view) error {
	password, err := v.newPassword()
	if err == nil {
		err = v.API.SetPassword(v.ctx, v.param("name"), password, v.r.PostForm.Get("current"))
	}
	// A new password ends the account's logins, so its owner signs in again.
	return v.done(err, choose(v.r.PostForm.Has("current"), v.site.SignInURL(v.url("/")), ""), v.T("The password has been changed"))
}

func (v *view) isOwn(account string) bool {
	return v.User.Kind == job.KindAccount && strings.EqualFold(v.User.ID, account)
}

func deleteAccount(v *view) error {
	return v.done(v.API.DeleteAccount(v.ctx, v.param("name")), "", v.T("Deleted"))
}

func revokeLogins(v *view) error {
	n, err := v.API.RevokeLogins(v.ctx, job.Subject(v.param("subject")))
	return v.done(err, "", v.N(int64(n), "Ended %s login", "Ended %s logins"))
}

func showAccount(v *view) error {
	_, bindings, err := v.API.WhoAmI(v.ctx)
	if err != nil {
		return err
	}
	return v.render(v.accountPage(bindings))
}
