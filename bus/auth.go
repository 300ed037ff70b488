package bus

import (
	"time"

	"natron/internal/value"
)

// What is asked for a user of external_auth. These have verbs of their own, so that no master can overlook the
// credentials and act on the rights of the connection.
const (
	VerbLogin     = "auth.login"   // [Credentials] with a password; the answer is a [Session]
	VerbSession   = "auth.session" // [Credentials] with a token; the answer is its [Session]
	VerbLogout    = "auth.logout"  // [Credentials] with a token
	VerbLoginCode = "auth.code"    // [Credentials] that name a user; the answer is a [LoginCode]
	VerbPublishAs = "auth.publish" // [VerbPublish] with As
	VerbRunAs     = "auth.run"     // [VerbRun] with As
	VerbHook      = "auth.hook"    // [Hook]
	VerbEvents    = "auth.events"  // [Events]; the answer is a series of [EventBatch]
)

// NetAPIPrefix begins the tag of every event that a user of external_auth may fire.
const NetAPIPrefix = "salt/netapi/"

// Credentials prove a user of external_auth, by a token or else by a password.
type Credentials struct {
	Token    string `arg:"token,omitempty"`
	Eauth    string `arg:"eauth,omitempty"`
	Username string `arg:"username,omitempty"`
	Password string `arg:"password,omitempty"`
	// Life is how long the user would like a new token to last.
	Life time.Duration `arg:"token_expire,omitempty"`
	// Source is where the attempt came from. Only an operator is believed about it.
	Source string `arg:"source,omitempty"`
}

// Session describes a token. Its times are Unix seconds.
type Session struct {
	Token  string  `arg:"token,omitempty"` // only in the answer to a login
	Expire float64 `arg:"expire"`
	Start  float64 `arg:"start"`
	User   string  `arg:"user"`
	Eauth  string  `arg:"eauth"`
	Perms  []any   `arg:"perms"`
}

// LoginCode is the password for one login with the eauth "once".
type LoginCode struct {
	Code string `arg:"code"`
}

// Hook asks for an event salt/netapi/hook, or one below it.
type Hook struct {
	// As is nil for a hook that is open to all.
	As   *Credentials `arg:"as,omitempty"`
	Path string       `arg:"path"`
	Data *value.Dict  `arg:"data"`
}

// Events asks for the events that a token's user may see. With neither After nor Since, it begins at the log's end.
type Events struct {
	Token string   `arg:"token"`
	Globs []string `arg:"globs"`
	After *uint64  `arg:"after,omitempty"`
	Since int      `arg:"since,omitempty"` // Unix milliseconds
}

// EventBatch is some events in the form of server-sent events, or none as a sign of life.
type EventBatch struct {
	Text string `arg:"text"`
	// Last is the sequence number to go on after, or 0 while that is not known.
	Last uint64 `arg:"last"`
}

// Verb is the call that takes the request.
func (p Publish) Verb() string {
	if p.As != nil {
		return VerbPublishAs
	}
	return VerbPublish
}

// Verb is the call that takes the request.
func (r Run) Verb() string {
	if r.As != nil {
		return VerbRunAs
	}
	return VerbRun
}
