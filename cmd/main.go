// Package cmd is the command line: flags, subcommands and exit codes. It is the only place
// that turns settings into parts. A program with plug-ins of its own calls [Main].
package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/monitor"
	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/progress"
	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/settings"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
)

const (
	program = "radar-output-restructure"
	// stopTime ends a process that is stuck in a request. The next run finishes its commit.
	stopTime = 9 * time.Second
	// gcPercent is low, as the heap is mostly buffers without pointers, which cost little to collect around.
	gcPercent = 20
	// ballastSize is never touched, so it takes no memory. It keeps a small heap from being collected all the time.
	ballastSize = 40 << 20
)

const (
	exitDone = iota
	exitFailed
	exitUsage
	exitDamaged
)

// version is stamped in by the Makefile.
var version string

var (
	errDamaged     = errors.New("some data is damaged or missing")
	errInterrupted = errors.New("stopped by a signal: run again to go on")
)

// usageError is a mistake on the command line.
type usageError struct{ error }

// app is one invocation.
type app struct {
	plugins        Plugins
	stdout, stderr io.Writer
	flags          flags
	// started is set once the command line is understood, and serving once a signal is the normal end.
	started bool
	serving atomic.Bool
	// targetWrites counts the requests that may have changed a tree on an object store.
	targetWrites atomic.Int64

	input    settings.Input
	settings *settings.Settings
	log      *slog.Logger
	terminal *progress.Terminal // nil unless a person is watching
	monitor  *monitor.Monitor
	tally    *progress.Tally // of the pass under way
	// pathPlugins are those that the templates use.
	pathPlugins []route.Plugin
	closers     []func()
}

// Main runs the command line with these plug-ins beside the built-in ones, and exits.
func Main(plugins Plugins) {
	var ballast []byte
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
		ballast = make([]byte, ballastSize)
	}
	a := &app{plugins: plugins, stdout: os.Stdout, stderr: os.Stderr}
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() { os.Exit(a.awaitForcedEnd(signals, cancel)) }()
	code := a.execute(ctx, os.Args[1:])
	runtime.KeepAlive(ballast)
	os.Exit(code)
}

// awaitForcedEnd cancels the work at the first signal. It returns the exit code
// when the process must end without that work: at a second signal, or after stopTime.
func (a *app) awaitForcedEnd(signals <-chan os.Signal, cancel context.CancelCauseFunc) int {
	<-signals
	cancel(errInterrupted)
	select {
	case <-signals:
	case <-time.After(stopTime):
		if a.serving.Load() {
			return exitDone
		}
	}
	return exitFailed
}

func (a *app) execute(ctx context.Context, args []string) int {
	defer a.close()
	root := a.rootCommand()
	root.SetArgs(args)
	root.PersistentPreRunE = func(command *cobra.Command, _ []string) error { return checkFlags(command, args) }
	command, err := root.ExecuteContextC(ctx)
	if err != nil && !a.started {
		err = usageError{fmt.Errorf("%w\nSee '%s --help'", err, command.CommandPath())}
	}
	code := exitCode(err)
	switch {
	case code == exitDone:
	case a.log == nil, code == exitUsage && a.flags.logFormat != "json":
		fmt.Fprintf(a.stderr, "%s: %v\n", program, err)
	case code == exitDamaged:
		a.log.Warn("done, but not all is well", "error", err)
	default:
		a.log.Error("failed", "error", err)
	}
	return code
}

func exitCode(err error) int {
	switch {
	case err == nil:
		return exitDone
	case errors.As(err, new(usageError)), errors.As(err, new(*settings.Error)), errors.As(err, new(tree.UsageError)):
		return exitUsage
	case errors.Is(err, errDamaged), errors.Is(err, tree.ErrDamaged):
		return exitDamaged
	}
	return exitFailed
}

// closeLater has a part closed at the end, if it can be.
func (a *app) closeLater(part any) {
	if closer, ok := part.(io.Closer); ok {
		a.closers = append(a.closers, func() { _ = closer.Close() })
	}
}

func (a *app) close() {
	for _, closer := range a.closers {
		defer closer()
	}
}

func currentVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(version, info.Main.Version)
	}
	return version
}
