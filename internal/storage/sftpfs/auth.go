package sftpfs

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"slices"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"

	"datastash/internal/storage"
)

const (
	keyVariable        = "DATASTASH_SFTP_KEY"
	passphraseVariable = "DATASTASH_SFTP_KEY_PASSPHRASE"
	passwordVariable   = "DATASTASH_SFTP_PASSWORD"
	knownHostsVariable = "DATASTASH_SFTP_KNOWN_HOSTS"
)

func getSSHPath(name string) string {
	home, _ := os.UserHomeDir() // without one, the file is missing
	return filepath.Join(home, ".ssh", name)
}

// newClientConfig returns how to log in to address. Close agentConn after the handshake.
// A password in the URL is the only credential that is used.
func newClientConfig(remote storage.RemotePath, address string) (config *ssh.ClientConfig, agentConn io.Closer, err error) {
	config, agentConn = &ssh.ClientConfig{User: remote.User.Username()}, io.NopCloser(nil)
	if err := configureHostKeys(config, address); err != nil {
		return nil, nil, err
	}
	if config.User == "" {
		current, err := user.Current()
		if err != nil {
			return nil, nil, errors.New("name the user, as in sftp://user@host/path")
		}
		config.User = current.Username
	}
	password, hasPassword := remote.User.Password()
	if !hasPassword {
		signers, err := readKeys()
		if err != nil {
			return nil, nil, err
		}
		if socket := os.Getenv("SSH_AUTH_SOCK"); socket != "" && os.Getenv(keyVariable) == "" {
			if conn, err := net.Dial("unix", socket); err == nil {
				agentSigners, _ := agent.NewClient(conn).Signers() // The other methods may still succeed.
				signers, agentConn = append(agentSigners, signers...), conn
			}
		}
		config.Auth = append(config.Auth, ssh.PublicKeys(signers...))
		password = os.Getenv(passwordVariable)
	}
	if password != "" {
		config.Auth = append(config.Auth, ssh.Password(password), ssh.KeyboardInteractive(func(_, _ string, questions []string, _ []bool) ([]string, error) {
			return slices.Repeat([]string{password}, len(questions)), nil
		}))
	}
	return config, agentConn, nil
}

// readKeys returns the key that keyVariable names, or else the usable default keys.
func readKeys() (signers []ssh.Signer, err error) {
	if path := os.Getenv(keyVariable); path != "" {
		signer, err := readKey(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %v", keyVariable, err)
		}
		return []ssh.Signer{signer}, nil
	}
	for _, name := range []string{"id_ed25519", "id_ecdsa", "id_rsa"} {
		if signer, err := readKey(getSSHPath(name)); err == nil {
			signers = append(signers, signer)
		}
	}
	return signers, nil
}

func readKey(path string) (ssh.Signer, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, errors.Unwrap(err) // The variable may hold the key itself by mistake.
	}
	signer, err := ssh.ParsePrivateKey(data)
	if _, isEncrypted := errors.AsType[*ssh.PassphraseMissingError](err); !isEncrypted {
		return signer, err
	}
	if passphrase := os.Getenv(passphraseVariable); passphrase != "" {
		return ssh.ParsePrivateKeyWithPassphrase(data, []byte(passphrase))
	}
	return nil, fmt.Errorf("the key is encrypted; set %s, or add it to an agent", passphraseVariable)
}

// hostKeyError refuses a server whose key is not in known_hosts.
type hostKeyError struct{ error }

// configureHostKeys makes config accept only the keys in the known_hosts files, and
// ask for their types, since a server has several keys.
func configureHostKeys(config *ssh.ClientConfig, address string) error {
	path := cmp.Or(os.Getenv(knownHostsVariable), getSSHPath("known_hosts"))
	paths := slices.DeleteFunc([]string{path, "/etc/ssh/ssh_known_hosts"}, func(path string) bool {
		_, err := os.Stat(path)
		return errors.Is(err, fs.ErrNotExist)
	})
	checkKey, err := knownhosts.New(paths...)
	if err != nil {
		return fmt.Errorf("cannot read the known hosts: %v", err)
	}
	probe, _ := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize)) // the size is valid
	if mismatch, ok := errors.AsType[*knownhosts.KeyError](checkKey(address, &net.TCPAddr{}, probe)); ok {
		for _, known := range mismatch.Want {
			if known.Key.Type() == ssh.KeyAlgoRSA {
				config.HostKeyAlgorithms = append(config.HostKeyAlgorithms, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
			}
			config.HostKeyAlgorithms = append(config.HostKeyAlgorithms, known.Key.Type())
		}
	}
	config.HostKeyCallback = func(_ string, remote net.Addr, key ssh.PublicKey) error {
		err := checkKey(address, remote, key)
		fingerprint := key.Type() + " " + ssh.FingerprintSHA256(key)
		switch mismatch, isMismatch := errors.AsType[*knownhosts.KeyError](err); {
		case err == nil:
			return nil
		case isMismatch && len(mismatch.Want) == 0:
			host, port, _ := net.SplitHostPort(address) // it was joined from them
			err = fmt.Errorf("the host key (%s) is unknown; confirm it with the server's owner, then add it with ssh-keyscan -p %s %s >> %s", fingerprint, port, host, path)
		case isMismatch:
			err = fmt.Errorf("the host key (%s) differs from the one at %s:%d, so the connection may be intercepted; if the server's owner confirms the change, replace that line",
				fingerprint, mismatch.Want[0].Filename, mismatch.Want[0].Line)
		default:
			err = fmt.Errorf("the host key (%s) is refused: %v", fingerprint, err)
		}
		return hostKeyError{err}
	}
	return nil
}
