package output

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/textproto"
	"time"

	"github.com/wneessen/go-mail"
	"github.com/wneessen/go-mail/smtp"

	"datastash/internal/base/retry"
	"datastash/internal/config/tlsconfig"
	"datastash/plugin"
)

const (
	emailTimeout = time.Minute
	// emailTries is how often a server may put one mail off.
	emailTries = 10
)

type emailOutput struct {
	composer *emailComposer
	client   *mail.Client
	peer     *retry.Retrier
	session  *smtp.Client
}

func newEmailOutput(env *plugin.Env, c *emailComposer) (*emailOutput, error) {
	secure, err := c.ForURLs()
	if err != nil {
		return nil, err
	}
	secure.ServerName = c.Address
	options := []mail.Option{mail.WithPort(c.Port), mail.WithHELO(c.Domain), mail.WithTLSConfig(secure), mail.WithTLSPolicy(mail.NoTLS)}
	if c.Enabled() || c.StartTLS && c.Port == 465 {
		options = append(options, mail.WithSSL())
	} else if c.StartTLS {
		options = append(options, mail.WithTLSPolicy(mail.TLSMandatory))
	}
	if c.Username != "" {
		kinds := map[string]mail.SMTPAuthType{"plain": mail.SMTPAuthPlain, "login": mail.SMTPAuthLogin, "cram_md5": mail.SMTPAuthCramMD5}
		options = append(options, mail.WithSMTPAuth(kinds[c.Auth]), mail.WithUsername(c.Username), mail.WithPassword(c.Password))
	}
	client, err := mail.NewClient(c.Address, options...)
	return &emailOutput{composer: c, client: client, peer: retry.New(c.Options, env.Log, env.Finite)}, err
}

func (o *emailOutput) Traits() plugin.OutputTraits { return plugin.OutputTraits{BatchRows: 1} }

func (o *emailOutput) Encoder() plugin.Encoder { return o.composer }

func (o *emailOutput) Write(ctx context.Context, d *plugin.Delivery) error {
	defer o.hangUp() // servers drop idle sessions
	for _, c := range d.Chunks {
		for row := range c.Rows {
			m, data, err := o.composer.compose(c.Bytes(row, row+1), string(c.AppendKey(nil, row, row+1)))
			if err != nil {
				return fmt.Errorf("cannot compose a mail: %w", err)
			}
			putOff := 0
			if err := o.peer.Do(ctx, func() error {
				reply, err := o.send(ctx, m, data)
				if reply == nil {
					return err
				}
				if putOff++; reply.Code < 500 && putOff < emailTries {
					return retry.Busy(err, 0)
				}
				c.Refuse(row, err.Error())
				return nil
			}); err != nil {
				return err
			}
		}
	}
	return nil
}

// send tries a mail once. reply is set if the fault is with this mail alone.
func (o *emailOutput) send(ctx context.Context, m *mail.Msg, data []byte) (reply *textproto.Error, err error) {
	if o.session == nil {
		if o.session, err = o.client.DialToSMTPClientWithContext(ctx); err != nil {
			return nil, o.judge(err)
		}
	}
	step, err := o.transact(m, data)
	if err == nil {
		return nil, nil
	}
	o.hangUp()
	const closing, needsLogin = 421, 530
	reply, _ = errors.AsType[*textproto.Error](err)
	if err = fmt.Errorf("%s was refused: %w", step, err); reply == nil || reply.Code == closing || reply.Code == needsLogin ||
		step == "the sender" && o.composer.From.Static() {
		return nil, o.judge(err)
	}
	return reply, err
}

func (o *emailOutput) transact(m *mail.Msg, data []byte) (step string, err error) {
	_ = o.session.UpdateDeadline(emailTimeout) // on a broken connection, the next command fails
	sender, _ := m.GetSender(false)            // the encoder has checked the addresses
	recipients, _ := m.GetRecipients()
	if err := o.session.Mail(sender); err != nil {
		return "the sender", err
	}
	for _, recipient := range recipients {
		if err := o.session.Rcpt(recipient); err != nil {
			return "the recipient " + recipient, err
		}
	}
	body, err := o.session.Data()
	if err == nil {
		_, err = body.Write(data)
	}
	if err == nil {
		err = body.Close()
	}
	return "the mail", err
}

// judge marks a failure of the server or the session that no retry will mend.
func (o *emailOutput) judge(err error) error {
	err = fmt.Errorf("the mail server %s: %w", o.client.ServerAddr(), err)
	reply, replied := errors.AsType[*textproto.Error](err)
	_, network := errors.AsType[net.Error](err)
	switch hint := tlsconfig.Hint(err); {
	case hint != "":
		return retry.Permanent(fmt.Errorf("%w; %s", err, hint))
	case replied && reply.Code < 500, network, errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return err
	}
	return retry.Permanent(fmt.Errorf("%w; check from, username, password, authentication and use_tls", err))
}

func (o *emailOutput) hangUp() {
	if o.session != nil {
		_ = o.session.UpdateDeadline(time.Second)
		if o.session.Quit() != nil {
			o.session.Close()
		}
		o.session = nil
	}
}
