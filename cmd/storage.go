package cmd

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/settings"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets"
	"github.com/radaroutputrestructure/radar-output-restructure/source"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

const redisGreetingTime = 2 * time.Second

func (a *app) openSource() (source.Source, error) {
	s := a.settings
	opened, err := a.plugins.Sources[s.Source.Type](s.Source.Properties)
	if err != nil {
		return nil, s.Problem("source", err)
	}
	a.closeLater(opened)
	return opened, nil
}

func (a *app) openTarget() (target.Target, error) {
	s := a.settings
	opened, err := a.plugins.Targets[s.Target.Type](s.Target.Properties, target.StoreOptions{Root: s.Paths.Output, State: s.Paths.State, TempDir: s.Paths.Temp})
	if err != nil {
		return nil, s.Problem("target", err)
	}
	a.closeLater(opened)
	return opened, nil
}

// openRegistry gives nil if there is no Redis.
func (a *app) openRegistry() (offsets.Registry, error) {
	if a.settings.Redis.URI == "" {
		return nil, nil
	}
	redis, err := offsets.NewRedis(a.settings.Redis.URI, a.settings.Redis.LockPrefix)
	if err != nil {
		return nil, a.settings.Problem("redis.uri", err)
	}
	a.closeLater(redis)
	// The wrong kind of server is a mistake in the settings. One that is down is met later, or waited for.
	ctx, cancel := context.WithTimeout(context.Background(), redisGreetingTime)
	defer cancel()
	err = redis.Ping(ctx)
	if errors.Is(err, offsets.ErrRedisMode) {
		return nil, a.settings.Problem("redis.uri", err)
	}
	return redis, nil
}

// redisLog takes the Redis client's own messages. They tell of failovers, or repeat an error that we report ourselves.
type redisLog struct{ log *slog.Logger }

func (l redisLog) Printf(_ context.Context, format string, args ...any) {
	l.log.Info("the Redis client reports", "text", fmt.Sprintf(format, args...))
}

func (a *app) builtInSource(Properties) (source.Source, error) {
	s, from := a.settings, a.settings.Source
	switch {
	case from.Type == "hdfs":
		return source.HDFS(source.HDFSOptions{NameNodes: from.HDFS.NameNodes, Properties: from.HDFS.Properties, Kerberos: source.KerberosOptions(from.HDFS.Kerberos)})
	case from.Type == "s3":
		return source.S3(a.s3Options("source", from.S3), from.Bucket(), from.S3.EndOffsetFromTags)
	case from.Type == "azure":
		return source.Azure(a.azureOptions("source", from.Azure), from.Bucket(), from.Azure.EndOffsetFromMetadata)
	case s.Target.Type != "local":
		return source.Local(), nil
	}
	ours := []string{s.Paths.Output, s.Paths.State}
	return source.Local(slices.DeleteFunc(ours, func(folder string) bool { return folder == "" })...), nil
}

func (a *app) builtInTarget(_ Properties, where target.StoreOptions) (target.Target, error) {
	return a.openStorage("target", a.settings.Target.Storage, where)
}

// openStorage opens the tree or a warehouse. The side is its name in the metrics.
func (a *app) openStorage(side string, on settings.Storage, where target.StoreOptions) (target.Target, error) {
	where.Bucket = on.Bucket()
	switch on.Type {
	case "s3":
		store, err := target.S3(a.s3Options(side, on.S3))
		return target.OnStore(store, where), err
	case "azure":
		store, err := target.Azure(a.azureOptions(side, on.Azure))
		return target.OnStore(store, where), err
	}
	options := target.LocalOptions{State: where.State}
	if owner := target.Owner(a.settings.Target.Local); owner.UserID != -1 || owner.GroupID != -1 {
		options.Owner = &owner
	}
	return target.Local(where.Root, options), nil
}

func (a *app) s3Options(side string, s settings.S3) source.S3Options {
	return source.S3Options{
		Endpoint: s.Endpoint, Region: s.Region, AccessKey: s.AccessToken, SecretKey: s.SecretKey,
		ConnectTimeout: s.ConnectTimeout.Duration(), ReadTimeout: s.ReadTimeout.Duration(), WriteTimeout: s.WriteTimeout.Duration(),
		OnRequest: func(method string) { a.requested(side, method) },
	}
}

func (a *app) azureOptions(side string, s settings.Azure) source.AzureOptions {
	return source.AzureOptions{
		Endpoint: s.Endpoint, Username: s.Username, Password: s.Password,
		AccountName: s.AccountName, AccountKey: s.AccountKey, SASToken: s.SASToken,
		ConnectTimeout: s.ConnectTimeout.Duration(), ReadTimeout: s.ReadTimeout.Duration(), WriteTimeout: s.WriteTimeout.Duration(),
		ResponseTimeout: s.ResponseTimeout.Duration(),
		OnRequest:       func(method string) { a.requested(side, method) },
	}
}

func (a *app) requested(side, method string) {
	a.monitor.Requested(side, method)
	if side == "target" && method != http.MethodGet && method != http.MethodHead {
		a.targetWrites.Add(1)
	}
}
