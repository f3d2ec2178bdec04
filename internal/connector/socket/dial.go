package socket

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"time"

	"datastash/internal/base/retry"
	"datastash/internal/config/tlsconfig"
)

// DialTime bounds connecting, where no option does.
const DialTime = 10 * time.Second

// Dial connects, with TLS unless config is nil. A handshake that cannot succeed
// is a retry.Permanent error, with the fix.
func Dial(ctx context.Context, address string, config *tls.Config, timeout time.Duration) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: timeout}
	if config == nil {
		return dialer.DialContext(ctx, "tcp", address)
	}
	conn, err := (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext(ctx, "tcp", address)
	if hint := tlsconfig.Hint(err); hint != "" {
		return nil, retry.Permanent(fmt.Errorf("%s: %w; %s", address, err, hint))
	}
	return conn, err
}
