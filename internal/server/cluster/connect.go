package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// Server says how to reach NATS.
type Server struct {
	// URL may be several, with commas between, and may hold a password or a token.
	URL                   string
	User, Password, Token string
	// The rest are files: a user's JWT and seed, an NKey seed, the authority that
	// signed the server's certificate, and a certificate and key to show to it.
	Credentials, NKey, CA, Certificate, Key string
}

// Check finds the mistakes that show without connecting. Its errors never quote the URL.
func (s Server) Check() error {
	_, err := s.name()
	return err
}

func (s Server) name() (string, error) {
	var names []string
	for text := range strings.SplitSeq(s.URL, ",") {
		if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
			text = "nats://" + text
		}
		u, err := url.Parse(text)
		if err != nil || u.Hostname() == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") ||
			!slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme) {
			return "", errors.New("--nats must be a URL such as nats://host:4222 or tls://user:password@host:4222; in a password, write / as %2F, # as %23, ? as %3F and a comma as %2C")
		}
		names = append(names, u.Scheme+"://"+u.Host)
	}
	return strings.Join(names, ","), nil
}

// Connect fails if the server cannot be reached now. After that it reconnects.
func Connect(ctx context.Context, s Server) (*Client, error) {
	name, err := s.name()
	if err != nil {
		return nil, err
	}
	options := []nats.Option{
		nats.Name("datastash"), nats.MaxReconnects(-1), nats.ReconnectWait(500 * time.Millisecond),
		nats.Timeout(5 * time.Second), nats.PingInterval(ackWait), nats.IgnoreAuthErrorAbort(),
		nats.UserInfo(s.User, s.Password), nats.Token(s.Token),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				warnf("lost the connection to %s: %v", name, err)
			}
		}),
		nats.ReconnectHandler(func(*nats.Conn) { infof("connected to %s again", name) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { warnf("%s: %v", name, err) }),
	}
	if s.Credentials != "" {
		options = append(options, nats.UserCredentials(s.Credentials))
	}
	if s.NKey != "" {
		option, err := nats.NkeyOptionFromSeed(s.NKey)
		if err != nil {
			return nil, fmt.Errorf("cannot use --nats-nkey: %w", err)
		}
		options = append(options, option)
	}
	if s.CA != "" {
		options = append(options, nats.RootCAs(s.CA))
	}
	if s.Certificate != "" {
		options = append(options, nats.ClientCert(s.Certificate, s.Key))
	}
	conn, err := nats.Connect(s.URL, options...)
	if errors.Is(err, nats.ErrAuthorization) {
		return nil, fmt.Errorf("%s refuses the credentials; give them in the URL, in $NATS_USER and $NATS_PASSWORD, or with --nats-creds", name)
	} else if err != nil {
		return nil, fmt.Errorf("cannot connect to %s: %w", name, err)
	}
	return open(ctx, conn, name)
}
