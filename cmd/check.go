package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/scratch"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure"
	"github.com/radaroutputrestructure/radar-output-restructure/source"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

// checker is a path plug-in or a registry that can try what a run would ask of it, without writing.
type checker interface{ Check(context.Context) error }

func (a *app) checkCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "check [flags] [INPUT...]",
		Short: "Validate and print the settings, and try all that a run reads or calls",
		Long: `Validates the settings, prints those in force with secrets masked, and reads from the source,
the target, Redis and ManagementPortal. It writes nothing unless --write is given.`,
		Example: "  radar-output-restructure check --write -F restructure.yml",
	}
	a.addRunFlags(command.Flags(), "dry-run timer")
	write := command.Flags().Bool("write", false, "also write to the target and Redis, on scratch names that are removed")
	command.RunE = a.withSettings(func(ctx context.Context) error { return a.check(ctx, *write) })
	return command
}

func (a *app) check(ctx context.Context, write bool) error {
	options, err := a.jobOptions()
	if err != nil {
		return err
	}
	if err := a.settings.Print(a.stdout); err != nil {
		return err
	}
	faults := []error{checkSource(ctx, options), checkTarget(ctx, options)}
	if registry, ok := options.Registry.(checker); ok {
		faults = append(faults, registry.Check(ctx))
	}
	for _, plugin := range a.pathPlugins {
		if plugin, ok := plugin.(checker); ok {
			faults = append(faults, plugin.Check(ctx))
		}
	}
	if err := errors.Join(faults...); err != nil {
		return err
	}
	if !write {
		a.log.Info("the settings are valid, and all that they name was reached")
		return nil
	}
	if err := errors.Join(writeTemp(options), writeTarget(ctx, options), writeRedis(ctx, options)); err != nil {
		return err
	}
	a.log.Info("the settings are valid, all that they name was reached, and writing is allowed")
	return nil
}

func checkSource(ctx context.Context, options restructure.Options) error {
	for _, input := range options.Inputs {
		err := readInput(ctx, options.Source, input)
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("the input %s does not exist", input)
		}
		if err != nil {
			return fmt.Errorf("cannot reach the source: %w", err)
		}
	}
	return nil
}

var dataFile = regexp.MustCompile(`^[^.].*\.(avro|json|parquet)`)

// readInput reads the start of an input's first data file. Listing alone needs other rights, and in HDFS no data node.
func readInput(ctx context.Context, from source.Source, input string) error {
	root, err := from.Resolve(input)
	if err != nil {
		return err
	}
	for file, err := range from.List(ctx, root) {
		if err != nil {
			return err
		}
		if file.Size == 0 || !dataFile.MatchString(path.Base(file.Path)) {
			continue
		}
		err := readStart(ctx, from, file)
		if errors.Is(err, target.ErrArchived) { // likely old, and converted long ago
			return nil
		}
		return unlessGone(err)
	}
	return nil
}

func readStart(ctx context.Context, from source.Source, file source.Object) error {
	content, err := from.Open(ctx, file)
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(io.Discard, io.LimitReader(content, 1))
	if labels, ok := from.(source.EndReader); ok && err == nil {
		_, err = labels.EndOffset(ctx, file)
	}
	return err
}

// unlessGone allows for a cleaner or a run that works at the same time.
func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func checkTarget(ctx context.Context, options restructure.Options) error {
	if err := reachTarget(ctx, options); err != nil {
		return err
	}
	// An absent file shows whether reading is allowed, even in an empty tree.
	_, stateErr := options.Target.ReadState(ctx, ".check")
	if err := cmp.Or(unlessGone(stateErr), readOutput(ctx, options.Target)); err != nil {
		return fmt.Errorf("cannot reach the target: %w", err)
	}
	return nil
}

// readOutput opens the tree's first file. That is likely to be old, and a run has no need of one that is archived.
func readOutput(ctx context.Context, tree target.Target) error {
	first := target.Path{Name: ".check"}
	for name, err := range tree.List(ctx, target.Path{}) {
		if err != nil {
			return err
		}
		first.Name = name
		break
	}
	file, err := tree.Open(ctx, first)
	if errors.Is(err, target.ErrArchived) {
		return nil
	}
	if err != nil {
		return unlessGone(err)
	}
	return file.Close()
}

func writeTemp(options restructure.Options) error {
	file := scratch.New(options.TempDir, 0)
	defer file.Close()
	_, err := file.Write([]byte("check"))
	return err
}

func writeTarget(ctx context.Context, options restructure.Options) error {
	atomic, err := target.CheckWrite(ctx, options.Target)
	if err != nil {
		return fmt.Errorf("cannot write to the target: %w", err)
	}
	if !atomic && options.Registry == nil {
		return errors.New("the target does not honour conditional writes, so it needs Redis: set redis.uri")
	}
	return nil
}

func writeRedis(ctx context.Context, options restructure.Options) error {
	if redis, ok := options.Registry.(*offsets.Redis); ok {
		return redis.CheckWrite(ctx)
	}
	return nil
}

func reachInput(ctx context.Context, from source.Source, input string) error {
	root, err := from.Resolve(input)
	if err == nil {
		for _, err = range from.List(ctx, root) {
			break
		}
	}
	return err
}

func reachTarget(ctx context.Context, options restructure.Options) error {
	if _, err := options.Target.ListState(ctx, ".check"); err != nil {
		return fmt.Errorf("cannot reach the target: %w", err)
	}
	return nil
}

func reachRedis(ctx context.Context, options restructure.Options) (err error) {
	if options.Registry != nil {
		_, err = options.Registry.Owner(ctx, ".check")
	}
	return err
}
