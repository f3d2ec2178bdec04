package app

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"datastash/internal/command/importer/transform"
	"datastash/internal/config/options"
	"datastash/internal/connector/httpclient"
	"datastash/internal/connector/sqldb"
	"datastash/internal/server/api"
	"datastash/internal/server/cluster"
	"datastash/internal/server/hub"
	"datastash/internal/server/ingest"
	"datastash/internal/storage"
	"datastash/internal/storage/state"
)

func init() { commands = append(commands, serveCommand) }

type serveFlags struct {
	api.Config
	nats             cluster.Server
	hub              hub.Config
	listen, dataDir  string
	certificate, key string
}

func serveCommand() *cobra.Command {
	f := serveFlags{MaxUpload: 1 << 30, Log: log.New(os.Stderr, "", log.LstdFlags)}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the hub: the import page, the events API and the validation API",
		Example: `  datastash serve --db warehouse.db
  curl -d '{"sku": "A1", "price": 9.5}' http://127.0.0.1:8080/events/sales
  curl -L -F file=@sales.csv http://127.0.0.1:8080/dryrun`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			f.Token = cmp.Or(f.Token, os.Getenv("DATASTASH_TOKEN"))
			if err := cmp.Or(f.Check(), checkNATSFlags(cmd, f.nats)); err != nil {
				return usageError{err}
			}
			return f.serve(untilSignal(cmd.Context()))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.listen, "listen", "127.0.0.1:8080", "`address` to listen on; any but loopback needs a token")
	flags.StringVar(&f.hub.Database, "db", "", "database to fill: an SQLite file, or a postgres:// or mysql:// `URL` (default $DATASTASH_DB, or hub.db in the state folder)")
	flags.StringVar(&f.dataDir, "path.data", "", "keep state in `FOLDER` (default $XDG_STATE_HOME/datastash)")
	flags.StringVar(&f.hub.Uploads, "uploads", "", "keep the page's files in `FOLDER`, which workers must be able to read (default in the state folder)")
	flags.StringArrayVar(&f.hub.Roots, "root", nil, "let the page name files under a directory, or an s3:// or sftp:// `location`")
	flags.Func("allow-network", "let the page fetch URLs from this private `address` or range, such as 10.0.0.0/8", func(text string) error {
		network, err := httpclient.ParseNetwork(text)
		f.hub.Networks = append(f.hub.Networks, network)
		return err
	})
	flags.StringVar(&f.Token, "token", "", "`secret` that everything but /dryrun needs (default $DATASTASH_TOKEN)")
	flags.StringVar(&f.certificate, "tls-cert", "", "speak HTTPS, with the certificate in this PEM `FILE`")
	flags.StringVar(&f.key, "tls-key", "", "PEM `FILE` of the certificate's private key")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	flags.StringVar(&f.PublicURL, "public-url", "", "base `URL` under which a proxy offers this server (default the host that the request names)")
	flags.Func("max-upload", "`size` of the largest file, packed or unpacked (default 1GB)", func(text string) error {
		return (*options.Size)(&f.MaxUpload).UnmarshalText([]byte(text))
	})
	flags.DurationVar(&f.ResultTTL, "result-ttl", time.Hour, "how long a result of /dryrun can be fetched")
	flags.DurationVar(&f.ClientTimeout, "client-timeout", 30*time.Second, "how long a client may keep the server waiting")
	natsFlags(cmd, &f.nats, "have the workers on the NATS server at `URL` run the page's imports (default: this process runs them)")
	return cmd
}

func (f *serveFlags) serve(ctx context.Context) error {
	listener, err := f.openListener()
	if err != nil {
		return err
	}
	defer listener.Close()
	database, err := f.settlePlaces()
	if err != nil {
		return err
	}
	if err := f.ensureMaskKey(); err != nil {
		f.Log.Printf("the page cannot mask columns: %v", err)
	}
	if f.Events, err = ingest.Open(ctx, database); err != nil {
		return err
	}
	defer f.Events.Close()
	runner, stop, err := cluster.Start(ctx, cluster.Config{
		Server: f.nats,
		Worker: cluster.Worker{Roots: []string{f.hub.Uploads}, Database: f.hub.Database, DataDir: f.dataDir},
		Dir:    filepath.Join(f.dataDir, state.Name("jobs", database.String())),
	})
	if err != nil {
		return err
	}
	defer stop()
	if f.Hub, err = hub.New(ctx, f.hub, runner); err != nil {
		return err
	}
	defer f.Hub.Close()
	fmt.Fprintf(os.Stderr, "listening on %s://%s\n", f.Scheme(), listener.Addr())
	return api.Serve(ctx, listener, f.Config)
}

// ensureMaskKey sets the mask key from a file in the state directory, which it creates if need
// be, unless the environment has one. Workers in other processes could not read that file.
func (f *serveFlags) ensureMaskKey() error {
	if os.Getenv(transform.MaskKeyVariable) != "" || f.nats.URL != "" {
		return nil
	}
	path, err := filepath.Abs(filepath.Join(f.dataDir, "mask.key"))
	if err != nil {
		return err
	}
	key, err := hub.ReadOrCreateKey(path)
	if err != nil {
		return fmt.Errorf("cannot keep a mask key in %s: %w", path, err)
	}
	f.hub.MaskKeyFile = path
	return os.Setenv(transform.MaskKeyVariable, key)
}

// settlePlaces fills in the default places, and makes paths absolute, since a
// job may be carried on from another folder.
func (f *serveFlags) settlePlaces() (database sqldb.Address, err error) {
	if f.dataDir, err = state.Dir(f.dataDir); err != nil {
		return database, err
	}
	f.SessionDir = filepath.Join(f.dataDir, "sessions")
	h := &f.hub
	h.DataDir = f.dataDir
	h.Database = cmp.Or(h.Database, os.Getenv("DATASTASH_DB"), filepath.Join(f.dataDir, "hub.db"))
	if database, err = sqldb.ParseAddress(h.Database); err != nil {
		return database, usageError{err}
	}
	for i, root := range h.Roots {
		if h.Roots[i], err = storage.NormalizeRoot(root); err != nil {
			return database, usageError{err}
		}
	}
	if database.Path != "" {
		if database.Path, err = filepath.Abs(database.Path); err != nil {
			return database, err
		}
		h.Database = "sqlite:" + database.Path
	}
	// Each database has its own jobs, and so its own uploads.
	h.MaxUpload = f.MaxUpload
	if h.Uploads, err = filepath.Abs(cmp.Or(h.Uploads, filepath.Join(f.dataDir, state.Name("uploads", database.String())))); err != nil {
		return database, err
	}
	return database, cmp.Or(os.MkdirAll(f.dataDir, 0o700), os.MkdirAll(h.Uploads, 0o700))
}

func (f *serveFlags) openListener() (*net.TCPListener, error) {
	address, err := net.ResolveTCPAddr("tcp", f.listen)
	if err != nil {
		return nil, usagef("--listen must be a host and a port, such as 127.0.0.1:8080: %w", err)
	}
	if err := f.CheckAddress(address); err != nil {
		return nil, usageError{err}
	}
	if f.certificate != "" || f.key != "" {
		pair, err := tls.LoadX509KeyPair(f.certificate, f.key)
		if err != nil {
			return nil, fmt.Errorf("cannot use --tls-cert and --tls-key: %w", err)
		}
		f.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	return listener, nil
}
