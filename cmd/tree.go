package cmd

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"slices"

	"github.com/spf13/cobra"

	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/participants"
	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/report"
	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/format/odm"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
)

func (a *app) reportCommand() *cobra.Command {
	var options report.Options
	command := &cobra.Command{
		Use:   "report [flags]",
		Short: "Show who has data on which day, whose device has stopped, and what is in the tree",
		Example: `  radar-output-restructure report -o out --by participant --participants enrolled.csv
  radar-output-restructure report -o out --timezone Europe/Amsterdam --as html --file report.html`,
	}
	set := command.Flags()
	set.StringVar(&options.By, "by", "day", "give a line for each `unit`: day, week, participant, topic or column")
	set.StringVar(&options.Timezone, "timezone", "UTC", "the `zone` of days and times, also in --from, --to and --day")
	set.StringVar(&options.AsOf, "as-of", "", "report as on this `date`, without later rows (default: today)")
	set.StringVar(&options.Stat, "stat", "", "add the minimum, mean, maximum and sum of this `column`")
	set.StringVar(&options.As, "as", "text", "`form` of the result: text (also table), csv, json or html")
	a.addListFlags(command, "")
	return a.readingTree(command, &options.Selection, func(tree.Tree) (treeReader, error) {
		if err := a.selectByRealIDs(&options.Selection); err != nil {
			return nil, err
		}
		options.Listed = a.flags.participants != ""
		return report.New(options)
	})
}

// treeReader makes something of a tree.
type treeReader interface {
	Write(ctx context.Context, from tree.Tree, out io.Writer, log *slog.Logger) error
}

// readingTree completes a command that needs no source and no Redis.
func (a *app) readingTree(command *cobra.Command, selection *tree.Selection, newReader func(tree.Tree) (treeReader, error)) *cobra.Command {
	var file string
	a.addSelectionFlags(command, selection)
	command.Flags().StringVar(&file, "file", "", "write to this `file` instead of standard output")
	command.Args = onlyFlags("name the tree with -o")
	command.RunE = a.withSettings(func(ctx context.Context) error {
		from, err := a.openAnyTree(a.flags.buckets)
		if err != nil {
			return err
		}
		reader, err := newReader(from)
		if err != nil {
			return err
		}
		if err := cmp.Or(a.checkLocalTree(), participants.CheckSpelling(ctx, from, selection.Users)); err != nil {
			return err
		}
		// Rows that an export prints meanwhile would break up the bar.
		if a.terminal != nil && (file != "" || command.Name() != "export") {
			from.Progress = func(files int) (_, _ func()) { return a.terminal.Count(command.Name(), files) }
		}
		write := func(out io.Writer) error { return reader.Write(ctx, from, out, a.log) }
		if file == "" {
			return write(a.stdout)
		}
		toFile, err := a.allow(result{flag: "--file", name: file}, from.Formats)
		if err != nil {
			return err
		}
		return toFile(write)
	})
	return command
}

func (a *app) openTree(buckets []string) (tree.Tree, error) {
	opened, err := a.openAnyTree(buckets)
	if err != nil {
		return opened, err
	}
	return opened, a.checkLocalTree()
}

// openAnyTree also takes one that does not exist yet.
func (a *app) openAnyTree(buckets []string) (tree.Tree, error) {
	s := a.settings
	layout, err := a.newLayout()
	if err != nil {
		return tree.Tree{}, err
	}
	formats := withPart([]format.Format{format.CSV{}, format.JSON{}, format.Parquet{}}, layout.format)
	opened := tree.Tree{
		Template:     func(topic string) *route.Template { return layout.templates[s.Topic(topic).PathKey] },
		Formats:      withPart(withPart(formats, format.Format(format.Avro{})), format.Format(new(odm.Format))),
		Compressions: withPart(tree.Compressions(), layout.compression),
		Buckets:      buckets,
		TempDir:      s.Paths.Temp,
		Log:          a.log,
	}
	opened.Exclusions = func(topic string) tree.Exclusions {
		return tree.NewExclusions(s.Topic(topic).ExcludeFields, layout.format.Extension())
	}
	for name, topic := range s.Topics {
		opened.NamedTopics = append(opened.NamedTopics, name)
		if topic.PathProperties != nil {
			opened.Topics = append(opened.Topics, name)
		}
	}
	opened.Target, err = a.openTarget()
	return opened, err
}

// withPart adds a format or compression, unless one has its extension.
func withPart[T interface{ Extension() string }](builtIn []T, part T) []T {
	if slices.ContainsFunc(builtIn, func(other T) bool { return other.Extension() == part.Extension() }) {
		return builtIn
	}
	return append(builtIn, part)
}
