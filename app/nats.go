package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"datastash/internal/command/importer"
	"datastash/internal/command/importer/destination"
	"datastash/internal/config/options"
	"datastash/internal/engine/pipeline"
	"datastash/internal/server/cluster"
	"datastash/internal/storage/rejects"
	"datastash/internal/storage/state"
)

// natsFlags adds the flags that say how to reach NATS. purpose explains --nats.
func natsFlags(cmd *cobra.Command, s *cluster.Server, purpose string) {
	flags := cmd.Flags()
	flags.StringVar(&s.URL, "nats", "", purpose)
	flags.StringVar(&s.Credentials, "nats-creds", "", "sign in to NATS with this credentials `FILE` (default as the URL says, or $NATS_USER and $NATS_PASSWORD, or $NATS_TOKEN)")
	flags.StringVar(&s.NKey, "nats-nkey", "", "sign in to NATS with the NKey seed in `FILE`")
	flags.StringVar(&s.CA, "nats-ca", "", "use TLS, and trust NATS if the authority in this PEM `FILE` has signed its certificate")
	flags.StringVar(&s.Certificate, "nats-cert", "", "show NATS the certificate in this PEM `FILE`")
	flags.StringVar(&s.Key, "nats-key", "", "PEM `FILE` of the private key for --nats-cert")
	cmd.MarkFlagsRequiredTogether("nats-cert", "nats-key")
	cmd.MarkFlagsMutuallyExclusive("nats-creds", "nats-nkey")
	s.User, s.Password, s.Token = os.Getenv("NATS_USER"), os.Getenv("NATS_PASSWORD"), os.Getenv("NATS_TOKEN")
}

// checkNATSFlags refuses a bad URL, and the flags that mean nothing without one.
func checkNATSFlags(cmd *cobra.Command, s cluster.Server) (err error) {
	if cmd.Flags().Changed("nats") {
		return s.Check()
	}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if strings.HasPrefix(flag.Name, "nats-") || flag.Name == "shard-size" {
			err = fmt.Errorf("--%s needs --nats", flag.Name)
		}
	})
	return err
}

// shardFlags are those of an import that workers carry out.
type shardFlags struct {
	server cluster.Server
	size   options.Size
}

func (s *shardFlags) register(cmd *cobra.Command) {
	natsFlags(cmd, &s.server, "have the workers on the NATS server at `URL` load the rows")
	s.size = cluster.DefaultShardSize
	cmd.Flags().Func("shard-size", "`size` of the pieces that workers take (default 64MB)", func(text string) error {
		if err := s.size.UnmarshalText([]byte(text)); err != nil || s.size > 0 {
			return err
		}
		return errors.New("it must be more than 0")
	})
}

func (f *importFlags) checkShards(cmd *cobra.Command, sources []string) error {
	if err := checkNATSFlags(cmd, f.shards.server); err != nil || f.shards.server.URL == "" {
		return err
	}
	if f.settings.Workers != 0 {
		return errors.New("with --nats, give --pipeline.workers to each datastash worker")
	}
	if f.options.Query.IsSet() || f.options.Incremental != "" {
		return errors.New("--query, --source-table and --incremental do not go with --nats, since workers would get other rows")
	}
	return cluster.Check(sources, f.destination.To)
}

// runShards has the workers load a job. A signal cancels it.
func (f *importFlags) runShards(ctx context.Context, client *cluster.Client, job *importer.Job) error {
	receipt, err := client.Queue(ctx, job, cluster.Request{ShardSize: int64(f.shards.size), OnError: f.settings.OnError})
	if err != nil && ctx.Err() != nil {
		return importer.ErrInterrupted
	} else if err != nil {
		return err
	}
	dir, err := state.Dir(f.settings.DataDir)
	if err != nil {
		return err
	}
	f.announce(receipt)
	for _, id := range receipt.Uncollected {
		file := rejects.SelectFile(f.settings.Rejects, dir, state.RunName("import"))
		if n, err := client.SaveRejects(ctx, id, file, false); err != nil {
			slog.Warn(fmt.Sprintf("cannot save the rejects of the earlier job %s: %v", id, err))
		} else if n > 0 {
			slog.Warn(fmt.Sprintf("the earlier job %s, whose command did not see it end, has %d set aside in %s", id, n, file.Path))
		}
	}
	var progress atomic.Pointer[pipeline.Progress]
	progress.Store(&pipeline.Progress{})
	return f.summary.runWithSummary(func() pipeline.Progress { return *progress.Load() }, func() error {
		end, err := follow(ctx, client, receipt.ID, progress.Store)
		if err != nil {
			return fmt.Errorf("%w; job %s may be going on, and the same command follows it again", err, receipt.ID)
		}
		file := rejects.SelectFile(f.settings.Rejects, dir, state.RunName("import"))
		_, err = client.SaveRejects(context.WithoutCancel(ctx), receipt.ID, file, receipt.IsRetry)
		end.Rejects = file.Path
		progress.Store(&end.Progress)
		return cmp.Or(err, failureOf(end), job.CheckRejectCount(end.SetAside))
	})
}

func (f *importFlags) announce(r cluster.Receipt) {
	switch {
	case r.Joined:
		slog.Info(fmt.Sprintf("following job %s, which the same command began", r.ID))
	case r.Shards > 0 && len(f.destination.Key) > 0:
		slog.Info(fmt.Sprintf("job %s has 1 shard: with --key, rows must arrive in their order", r.ID))
	case r.Shards > 0 && f.destination.Mode == destination.Replace:
		slog.Info(fmt.Sprintf("job %s has 1 shard: --mode replace is one transaction", r.ID))
	case r.Shards == 1:
		slog.Info(fmt.Sprintf("job %s has 1 shard", r.ID))
	case r.Shards > 1:
		slog.Info(fmt.Sprintf("job %s has %d shards", r.ID, r.Shards))
	}
}

// follow waits for a job to end, and cancels it when ctx does.
func follow(ctx context.Context, client *cluster.Client, id string, show func(*pipeline.Progress)) (cluster.Status, error) {
	interrupted, ctx := ctx.Done(), context.WithoutCancel(ctx)
	began, unattended := time.Now(), time.After(3*time.Second)
	for {
		status, err := client.Status(ctx, id)
		if err != nil || status.State.Ended() {
			return status, err
		}
		show(&status.Progress)
		select {
		case <-interrupted:
			if interrupted, err = nil, client.Cancel(ctx, id); err != nil {
				return status, err
			}
			slog.Info(fmt.Sprintf("job %s is cancelled; waiting for the workers to stop", id))
		case <-unattended:
			if status.State == cluster.Queued {
				slog.Info("waiting for a free worker; `datastash worker --nats URL --root FOLDER` starts one")
			}
		case <-time.After(min(time.Since(began)/20+5*time.Millisecond, 200*time.Millisecond)):
		}
	}
}

func failureOf(end cluster.Status) error {
	switch end.State {
	case cluster.Failed:
		return errors.New(end.Error)
	case cluster.Cancelled:
		return importer.ErrInterrupted
	}
	return nil
}
