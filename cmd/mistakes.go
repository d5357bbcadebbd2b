package cmd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/radaroutputrestructure/radar-output-restructure/restructure"
)

// This file turns the usual slips on the command line into advice.

const (
	maxTypos = 2
	noFiles  = "the inputs hold no .avro file outside hidden folders, +tmp and the output: check their paths"
)

// meant gives the command or the flag that a bare word is a slip for, or nothing.
func meant(root *cobra.Command, word string) string {
	if root.Flags().Lookup(word) != nil {
		return "--" + word
	}
	for _, command := range root.Commands() {
		if !command.Hidden && levenshtein.ComputeDistance(strings.ToLower(word), command.Name()) <= maxTypos {
			return command.Name()
		}
	}
	return ""
}

func unknownCommand(word, meant string) error {
	return fmt.Errorf("%q is no command and no input; did you mean %q?", word, meant)
}

// onlyFlags refuses any other argument, with advice.
func onlyFlags(advice string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) > 0 {
			return fmt.Errorf("%s takes only flags, and not %q: %s", command.Name(), args[0], advice)
		}
		return nil
	}
}

// explainFlag adds the nearest flag to the error about an unknown one.
func explainFlag(command *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || unknown.GetSpecifiedShortnames() != "" {
		return err
	}
	name, nearest, fewest := unknown.GetSpecifiedName(), "", maxTypos+1
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		typos := levenshtein.ComputeDistance(name, flag.Name[:min(len(flag.Name), max(len(name), 2*maxTypos))])
		if typos < fewest && typos < len(name)/2 {
			nearest, fewest = flag.Name, typos
		}
	})
	if nearest != "" {
		return fmt.Errorf("%w; did you mean --%s?", err, nearest)
	}
	if word := command.Flags().Arg(0); word != "" && !command.HasParent() && meant(command, word) != "" {
		return unknownCommand(word, meant(command, word))
	}
	return err
}

// checkCommandWord refuses a mistyped command, which would else be taken for an input that a service waits for.
func checkCommandWord(ctx context.Context, root *cobra.Command, options restructure.Options) error {
	word := root.Flags().Arg(0)
	if word == "" || strings.Contains(word, "/") || meant(root, word) == "" {
		return nil
	}
	if err := reachInput(ctx, options.Source, options.Inputs[0]); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return usageError{unknownCommand(word, meant(root, word))}
}

// checkLocalInputs fails before the output folder is made, and says where it looked.
func (a *app) checkLocalInputs() error {
	for _, input := range a.settings.Paths.Inputs {
		if a.settings.Source.Type == "local" && isMissing(input) {
			return fmt.Errorf("the input %s does not exist on this machine: check the path, or add -n NAMENODE for HDFS (the output goes after -o)", input)
		}
	}
	return nil
}

// checkLocalTree tells a mistyped -o from a tree that lacks data.
func (a *app) checkLocalTree() error {
	if s := a.settings; s.Target.Type == "local" && isMissing(s.Paths.Output) {
		return fmt.Errorf("there is no tree at %s: name it with -o, or give the settings that wrote it with -F", s.Paths.Output)
	}
	return nil
}

func (a *app) warnOfMissingTree() {
	if err := a.checkLocalTree(); err != nil {
		a.log.Warn("nothing has been converted", "warning", err)
	}
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}
