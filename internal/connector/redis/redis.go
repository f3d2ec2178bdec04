// Package redis connects to Redis, and takes entries from a list in a way that
// survives a crash.
package redis

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	redigo "github.com/gomodule/redigo/redis"

	"datastash/internal/base/retry"
	"datastash/internal/config/tlsconfig"
	"datastash/internal/connector/socket"
)

// Options are those that the input and the output share.
type Options struct {
	Port     int           `opt:"port" default:"6379" min:"1" max:"65535" doc:"The port, for a host that names none."`
	DB       int           `opt:"db" min:"0" doc:"The number of the database."`
	Username string        `opt:"username" doc:"The user, if not the default one."`
	Password string        `opt:"password" doc:"The password."`
	Timeout  time.Duration `opt:"timeout" default:"5" doc:"How long to wait for a connection or an answer."`
	tlsconfig.Client
	retry.Options
}

// Server is one place to connect to.
type Server struct {
	// Address is host:port, or the path of a Unix socket.
	Address string
	options Options
	unix    bool
	secure  *tls.Config
}

// Server returns the server at host, which may name a port, or else at a Unix socket.
func (o Options) Server(host, socket string) (*Server, error) {
	secure, err := o.Config()
	if socket != "" {
		return &Server{Address: socket, options: o, unix: true}, err
	}
	if strings.ContainsAny(host, "/@") {
		return nil, errors.New("host takes a name or name:port, not a URL; give the password and db in their own options")
	}
	if _, _, bare := net.SplitHostPort(host); bare != nil {
		host = net.JoinHostPort(strings.Trim(host, "[]"), strconv.Itoa(o.Port))
	}
	return &Server{Address: host, options: o, secure: secure}, err
}

// Dial connects and logs in.
func (s *Server) Dial(ctx context.Context) (redigo.Conn, error) {
	o := s.options
	return redigo.DialContext(ctx, "", s.Address,
		redigo.DialUsername(o.Username), redigo.DialPassword(o.Password), redigo.DialDatabase(o.DB),
		redigo.DialReadTimeout(o.Timeout), redigo.DialWriteTimeout(o.Timeout),
		redigo.DialContextFunc(func(ctx context.Context, _, address string) (net.Conn, error) {
			if s.unix {
				return (&net.Dialer{Timeout: o.Timeout}).DialContext(ctx, "unix", address)
			}
			return socket.Dial(ctx, address, s.secure, o.Timeout)
		}))
}

// Judge names the server in an error, and marks one that no retry will mend.
func (s *Server) Judge(err error) error {
	if err == nil {
		return nil
	}
	named := fmt.Errorf("redis at %s: %w", s.Address, err)
	reply, ok := errors.AsType[redigo.Error](err)
	switch code, _, _ := strings.Cut(string(reply), " "); {
	case !ok || strings.Contains(string(reply), "max number of clients"):
		return named
	case code == "NOAUTH" || code == "WRONGPASS":
		return retry.Permanent(fmt.Errorf("%w; check username and password", named))
	case WrongType(err):
		return retry.Permanent(fmt.Errorf("%w; key must name a list", named))
	case code == "OOM":
		return retry.Busy(named, 0)
	}
	for _, passing := range []string{"LOADING", "BUSY", "READONLY", "MASTERDOWN", "MISCONF", "NOREPLICAS", "TRYAGAIN"} {
		if strings.Contains(string(reply), passing) {
			return named
		}
	}
	return retry.Permanent(named)
}

// WrongType reports whether a command failed because its key holds no list.
func WrongType(err error) bool {
	reply, ok := errors.AsType[redigo.Error](err)
	return ok && strings.Contains(string(reply), "WRONGTYPE")
}
