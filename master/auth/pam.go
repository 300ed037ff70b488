package auth

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"natron/internal/python"
	"natron/internal/value"
	"natron/minion/host"
)

// pam is the system's own stack. A static binary cannot load it, so Python does.
type pam struct {
	Service string `arg:"auth.pam.service" default:"login" doc:"the PAM service that judges logins"`
	Folder  string `arg:"auth.pam.confdir" doc:"the folder that holds the service's file, in place of /etc/pam.d"`
	Python  string `arg:"auth.pam.python" default:"python3" doc:"the interpreter that loads PAM"`

	pool *python.Pool
}

func newPAM(machine *host.Machine) (backend, error) {
	p := &pam{}
	err := machine.Config.Decode(p)
	p.pool = python.NewPool(p.Python, machine.Log)
	return p, err
}

func (p *pam) verify(ctx context.Context, name, password string) (account, error) {
	if password == "" || strings.ContainsRune(password, 0) {
		return account{}, errDenied
	}
	return p.check(ctx, name, password)
}

func (p *pam) look(ctx context.Context, name string) (account, error) { return p.check(ctx, name, nil) }

func (p *pam) check(ctx context.Context, name string, password any) (account, error) {
	answer, err := p.pool.Call(ctx, "pam.check", value.NewDict("service", p.Service, "folder", p.Folder, "user", name, "password", password), nil)
	verdict, ok := answer.(*value.Dict)
	switch {
	case err != nil:
		return account{}, err
	case !ok || !verdict.Has("groups") && !verdict.Has("refusal"):
		return account{}, errors.New("PAM gave no verdict")
	case verdict.Has("refusal"):
		return account{}, fmt.Errorf("%w: %s", errDenied, verdict.Text("refusal"))
	}
	return account{groups: value.Strings(verdict.Get("groups")), secret: verdict.Text("secret")}, nil
}

// Close ends the Python processes.
func (p *pam) Close() { p.pool.Close() }
