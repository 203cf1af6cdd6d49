package api

import "net/http"

// Access says who may call a route. Viewer, Operator and Owner are also the
// roles that people have, and each includes those before it.
type Access string

// The kinds of caller.
const (
	Public     Access = "anyone"
	Viewer     Access = "viewer"
	Operator   Access = "operator"
	Owner      Access = "owner"
	Account    Access = "account"    // any person, with a login and not a token
	Diagnostic Access = "diagnostic" // as Viewer, but can be checked while the database is down
	Monitor    Access = "monitor"    // an owner, with any scope
	Host       Access = "host"       // a program that can read a main's data folder
	Machine    Access = "machine"    // an enrolled broker
)

// Scope is how much of its person's role a credential carries.
type Scope string

// The scopes.
const (
	ScopeRead Scope = "read" // as a viewer, and changes nothing
	ScopeRun  Scope = "run"  // at most as an operator, and nothing sensitive
	ScopeFull Scope = "full"
)

var (
	roleRank  = map[Access]int{Viewer: 1, Operator: 2, Owner: 3}
	scopeRank = map[Scope]int{ScopeRead: 1, ScopeRun: 2, ScopeFull: 3}
)

// Caller is who made a request. All but ID and Name are set only for a person.
type Caller struct {
	ID         string
	Name       string // as the audit log shows it
	Role       Access
	Scope      Scope
	Credential string // the ID of the login or token
	Login      bool   // the credential is a login, not a token
	Fresh      bool   // may call a sensitive route
}

// Guard identifies the caller for one kind of Access, or refuses the request.
type Guard func(*http.Request) (Caller, error)

// May reports whether the caller's role and scope both reach a role.
func (c Caller) May(role Access) bool {
	need, isRole := roleRank[role]
	return isRole && min(roleRank[c.Role], scopeRank[c.Scope]) >= need
}

// SeesOnly returns the one person whose work the caller sees, or "" for everyone's.
func (c Caller) SeesOnly() string {
	if c.Role == Owner || c.Role == Viewer {
		return ""
	}
	return c.ID
}

// Sees reports whether the caller may look at a person's work.
func (c Caller) Sees(person string) bool { return c.SeesOnly() == "" || c.ID == person }

// Controls reports whether the caller may change a person's work, or type into it.
func (c Caller) Controls(person string) bool {
	return c.May(Owner) || c.May(Operator) && c.ID == person
}

// Forbidden refuses a known caller who may not do this.
func Forbidden(format string, args ...any) *Problem {
	return Errorf(http.StatusForbidden, format, args...)
}

// Hidden refuses a caller who may not see a thing, as if it did not exist. Unlike
// NotFound, it also stands when an idempotency key is repeated.
func Hidden(format string, args ...any) *Problem {
	problem := NotFound(format, args...)
	problem.hidden = true
	return problem
}

// permits says why an identified caller may not use the route.
func (r Route) permits(c Caller) error {
	need := roleRank[r.Access]
	switch {
	case roleRank[c.Role] < need:
		return Forbidden("this needs the role %s, and %s has the role %s; ask an owner", r.Access, c.Name, c.Role)
	case r.Access == Account && !c.Login:
		return Forbidden("a token cannot do this; sign in with a browser")
	case scopeRank[c.Scope] < need, c.Scope == ScopeRead && r.Mutates():
		return c.narrow()
	case r.Sensitive:
		return c.Confirmed()
	}
	return nil
}

func (c Caller) narrow() error {
	return Forbidden("this token's scope, %s, does not allow this; make a wider one with `regent token create`", c.Scope)
}

// Confirmed refuses a caller who may not do something sensitive.
func (c Caller) Confirmed() error {
	switch {
	case c.Scope != ScopeFull:
		return c.narrow()
	case !c.Fresh:
		problem := Forbidden("this is sensitive; confirm that it is you, then try again")
		problem.Verify = true
		return problem
	}
	return nil
}
