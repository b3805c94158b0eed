# The table of programs. A key is one or more names; a program that is not here is an `execute`.
#
# effect        read | write | delete | publish | execute (the default) | wrapper
# subcommands   a table like this one; any other first operand is a subcommand that executes
# operands      what the words that are no options are:
#                 paths (the default) | reads: paths that it does not change | text | assignments
#                 items: a loop's | pattern, sed, awk: that, then paths | copy, move: sources, then a target
#                 folder: it moves the shell | find
#                 command: it runs them | supplied: with words added from its input | tool: as its own work
#                 line, trap: shell text | shell, source, login: it reads a script | interpreter
# skip          how many operands come before those
# operands_max  with more, it writes something
# here          with no operands it works on the current folder
# tree          it reads folders recursively
# exact         a grant for it cannot widen to similar commands
# variables     `NAME=value` may come before the command that it runs
# same_shell    what it runs can move the shell
# elsewhere     what it runs, or what follows it, is in a folder that is not known
# sets          it sets the variables that it names
# evaluates     it may take its words for arithmetic
# hook_keys     parts of the keys with which it makes a program run later
# options       by role; an option may have several, and a long one may be cut short
#                 with a value: text | file | cd | target | code | line: shell text | split: a command's words
#                 pair: two values | attached: a value only in the same word | flag: nothing special
#                 runs: also an `execute` | reads, writes, publishes: that effect | tree | elsewhere
#                 first: it stands for the first operand | last: no options follow | lists: no operands_max
#                 marker: what input replaces, or a name that `find` looks for
#                 shell: it runs a shell on its input | inline: the first operand is shell text

# The shell's own

"cd pushd": {effect: read, operands: folder}
popd: {effect: read, operands: text, elsewhere: true, same_shell: true}
"echo pwd true false : exit return break continue shift wait sleep dirs jobs type": {effect: read, operands: text}
printf: {effect: read, operands: text, options: {runs: -v}}
"test [ [[":
  effect: read
  operands: text
  evaluates: true
  options: {file: -e -f -d -r -w -x -s -h -L -nt -ot -ef, flag: -eq -ne -lt -le -gt -ge, runs: -v}
"(( let": {operands: text, evaluates: true, sets: true, exact: true}
for: {effect: wrapper, operands: items, skip: 2, sets: true}
read: {effect: read, operands: text, sets: true, options: {text: -p -d -n -N -t -u -i}}
"export declare typeset local readonly unset mapfile readarray": {operands: assignments, sets: true, exact: true}
"set shopt alias hash enable bind": {operands: text, exact: true}
eval: {effect: wrapper, operands: line, same_shell: true}
trap: {operands: trap, exact: true}
"source .": {operands: source, exact: true, same_shell: true}
"sh bash dash ash zsh ksh mksh":
  effect: wrapper
  operands: shell
  options:
    inline: -c
    shell: -s
    flag: "- --login --norc --noprofile --posix"
    text: -o -O
    file: --rcfile --init-file
    runs: --rcfile --init-file -i
    reads: --version --help
"fish csh tcsh nu":
  {operands: shell, exact: true, options: {inline: -c --command, reads: --version --help}}

# Wrappers

command: {effect: wrapper, operands: command, same_shell: true, options: {flag: -p, reads: -v -V}}
builtin: {effect: wrapper, operands: command, same_shell: true}
exec: {effect: wrapper, operands: command, options: {flag: -c -l, text: -a}}
time:
  effect: wrapper
  operands: command
  variables: true
  same_shell: true
  options: {flag: -p -v -l -a -q --verbose --portability, text: -f --format, file: -o --output, runs: -o --output}
"nohup coproc busybox toybox unbuffer chronic": {effect: wrapper, operands: command}
env:
  effect: wrapper
  operands: command
  variables: true
  options:
    flag: "- -i -0 -v --ignore-environment --null --debug"
    text: -u --unset -a --argv0 -P
    runs: -P
    cd: -C --chdir
    split: -S --split-string
    last: -S --split-string
"timeout gtimeout":
  effect: wrapper
  operands: command
  skip: 1
  options: {flag: -v -f -p --verbose --foreground --preserve-status, text: -s --signal -k --kill-after}
nice: {effect: wrapper, operands: command, options: {text: -n --adjustment}}
ionice: {effect: wrapper, operands: command, options: {flag: -t --ignore, text: -c --class -n --classdata}}
stdbuf: {effect: wrapper, operands: command, options: {text: -i -o -e --input --output --error}}
setsid: {effect: wrapper, operands: command, options: {flag: -c -f -w --ctty --fork --wait}}
caffeinate: {effect: wrapper, operands: command, options: {flag: -d -i -m -s -u, text: -t -w}}
"taskset chrt": {effect: wrapper, operands: command, skip: 1, options: {flag: -a -b -c -f -i -o -r --cpu-list}}
flock:
  effect: wrapper
  operands: command
  skip: 1
  options: {flag: -s -x -e -n -o -u -F --shared --exclusive --nonblock, text: -w --timeout -E, line: -c --command}
watch:
  effect: wrapper
  operands: line
  options: {flag: -b -c -e -g -p -t -w -x --color --no-title --exec, attached: -d --differences, text: -n --interval}
xargs:
  effect: wrapper
  operands: supplied
  options:
    flag: -0 -r -t -p -x -o --null --no-run-if-empty --verbose --interactive --exit --open-tty
    text: -I -J -n -P -L -s -d -E -R -S --max-args --max-procs --max-chars --delimiter --process-slot-var
    attached: -i -l -e --replace --max-lines --eof
    marker: -I -J -i --replace
    file: -a --arg-file
    runs: --process-slot-var
parallel: {operands: supplied, exact: true, options: {text: -j --jobs -n -N -I -S, file: -a --joblog}}
sudo:
  operands: command
  variables: true
  exact: true
  options:
    text: -u --user -g --group -p --prompt -C --close-from -r --role -t --type -T --command-timeout -U --other-user -h --host -R --chroot
    cd: -D --chdir
    shell: -s --shell -i --login
    elsewhere: -i --login -R --chroot
"doas pkexec run0 gosu": {operands: command, exact: true, options: {text: -u --user -C, shell: -s}}
su: {operands: login, exact: true, options: {text: -s --shell -g -G, line: -c --command, elsewhere: "- -l --login"}}
runuser: {operands: command, exact: true, options: {text: -u --user -g -G, line: -c --command}}
script: {exact: true, options: {line: -c --command}}
chroot: {operands: command, skip: 1, elsewhere: true, exact: true, options: {text: --userspec --groups}}
"nsenter unshare systemd-run firejail": {operands: command, elsewhere: true, exact: true, options: {text: -t --target}}
"strace ltrace valgrind xvfb-run": {operands: tool, options: {text: -e -p -s -u -n, file: -o}}

# Reading files

"cat tac rev nl wc stat readlink realpath cmp comm paste join fold fmt expand unexpand column od hexdump strings df":
  {effect: read}
"md5sum sha1sum sha224sum sha256sum sha384sum sha512sum shasum b2sum cksum zcat bzcat xzcat more": {effect: read}
"basename dirname seq expr tr which whoami id groups uname arch nproc uptime free ps pgrep tty locale cal":
  {effect: read, operands: text}
"head tail": {effect: read, options: {text: -n --lines -c --bytes}}
cut: {effect: read, options: {text: -d --delimiter -f --fields -c --characters -b --bytes --output-delimiter}}
ls: {effect: read, options: {tree: -R --recursive, text: --ignore --hide}}
du: {effect: read, tree: true, here: true, options: {text: --exclude -d --max-depth}}
tree: {effect: read, tree: true, here: true, options: {text: -L -I -P, file: -o, runs: -o -R}}
diff: {effect: read, options: {tree: -r --recursive, text: -x --exclude -I --ignore-matching-lines --label}}
file: {effect: read, options: {runs: -C --compile}}
base64: {effect: read, options: {file: -o --output, runs: -o --output}}
uniq: {effect: read, operands_max: 1, options: {text: -f -s -w --skip-fields --skip-chars --check-chars}}
xxd: {effect: read, operands_max: 1, options: {text: -c -g -l -s -o -n}}
hostname: {effect: read, operands: text, operands_max: 0, options: {runs: -F --file -b --boot}}
date:
  effect: read
  operands: text
  options: {text: -d --date, attached: -I, file: -r --reference -f --file, runs: -s --set}
sort:
  effect: read
  options:
    text: -k --key -t --field-separator -S --buffer-size --parallel
    file: -o --output -T --temporary-directory --compress-program --files0-from
    runs: -o --output -T --temporary-directory --compress-program
"grep egrep fgrep":
  effect: read
  operands: pattern
  options:
    text: -e --regexp -m --max-count -A --after-context -B --before-context -C --context --exclude --exclude-dir -d --directories -D --devices --label
    file: -f --file --include --exclude-from
    first: -e --regexp -f --file
    tree: -r -R --recursive --dereference-recursive -d --directories
rg:
  effect: read
  operands: pattern
  tree: true
  options:
    flag: --ignore --pretty
    text: >-
      -e --regexp -t --type -T --type-not -m --max-count -A --after-context -B --before-context -C --context
      -r --replace -j --threads -M --max-columns -d --max-depth -E --encoding --sort --sortr --color --colors
      --max-filesize --type-add --pre-glob
    file: -f --file -g --glob --iglob --ignore-file --pre --hostname-bin
    first: -e --regexp -f --file --files
    runs: --pre --hostname-bin -z --search-zip
"ag ack": {effect: read, operands: pattern, tree: true, options: {text: -A -B -C -m -G --ignore, runs: --pager --output --ackrc}}
"fd fdfind":
  effect: read
  operands: pattern
  tree: true
  exact: true
  options: {text: -e --extension -t --type -E --exclude -d --max-depth, runs: -x --exec -X --exec-batch}
"find gfind":
  effect: read
  operands: find
  here: true
  exact: true
  options:
    text: >-
      -name -iname -path -ipath -wholename -iwholename -regex -iregex -lname -ilname -regextype -type -xtype
      -maxdepth -mindepth -size -perm -user -group -uid -gid -links -inum -mtime -atime -ctime -mmin -amin
      -cmin -used -fstype -printf
    marker: -name -iname
    file: -newer -anewer -cnewer -samefile -fprint -fprint0 -fprintf -fls -files0-from
    elsewhere: -files0-from
    writes: -delete
    runs: -fprint -fprint0 -fprintf -fls
"sed gsed":
  effect: read
  operands: sed
  exact: true
  options:
    code: -e --expression
    file: -f --file
    text: -l --line-length
    first: -e --expression -f --file
    attached: -i -I --in-place
    writes: -i -I --in-place
    runs: -f --file
"awk gawk mawk nawk":
  effect: read
  operands: awk
  exact: true
  options:
    text: -F --field-separator -v --assign -W
    code: -e --source
    file: -f --file -E --exec -i --include -l --load
    first: -e --source -f --file -E --exec
    runs: -f --file -E --exec -i --include -l --load -o --pretty-print -p --profile -d --dump-variables -D --debug -W
"jq gojq jaq":
  effect: read
  operands: pattern
  options:
    text: --indent
    pair: --arg --argjson --slurpfile --rawfile
    file: -L --slurpfile --rawfile
    first: -f --from-file
yq:
  effect: read
  operands: pattern
  options: {text: -o --output-format -p --input-format -I --indent, first: --from-file, writes: -i --inplace --in-place, runs: -s --split-exp}

# Changing files

rm: {effect: delete}
"rmdir unlink": {effect: delete}
shred: {effect: delete, options: {text: -n --iterations -s --size, file: --random-source}}
tee: {effect: write}
touch: {effect: write, options: {text: -d --date -t, file: -r --reference}}
mkdir: {effect: write, options: {text: -m --mode}}
cp:
  effect: write
  operands: copy
  options:
    target: -t --target-directory
    text: -S --suffix --no-preserve --sparse
    tree: -r -R --recursive -a --archive
    runs: -s --symbolic-link -l --link --parents
mv: {effect: write, operands: move, options: {target: -t --target-directory, text: -S --suffix}}
"chmod chown chgrp ln dd truncate install patch mktemp gzip gunzip unzip kill pkill killall": {}
tar:
  tree: true
  options: {cd: -C --directory, file: -f --file -T --files-from -X --exclude-from, text: --exclude}
"zip 7z": {tree: true, options: {text: -x --exclude}}
rsync:
  operands: copy
  options: {tree: -r --recursive -a --archive, text: --exclude -f --filter -e --rsh, file: --exclude-from --files-from}
scp: {operands: copy, options: {tree: -r, text: -P -o -J -l -c, file: -i -F}}

# The network

curl:
  options:
    text: >-
      -X --request -H --header -d --data --data-raw --data-binary --json -A --user-agent -e --referer -u --user
      -m --max-time --connect-timeout --retry -w --write-out
    file: -o --output -D --dump-header -c --cookie-jar -T --upload-file -K --config
    flag: --head
wget: {options: {text: -U --user-agent --header, file: -O --output-document -i --input-file}}
ssh: {exact: true, options: {text: -p -l -o -L -R -D -J, file: -i -F}}

# Interpreters

"python pypy ipython py":
  operands: interpreter
  exact: true
  options: {code: -c, text: -m -W -X, last: -c -m}
"node nodejs tsx ts-node":
  operands: interpreter
  exact: true
  options: {code: -e --eval -p --print -pe, file: -r --require --import --loader, text: --input-type}
perl: {operands: interpreter, exact: true, options: {code: -e -E, attached: -i -M -m -F, file: -I}}
ruby: {operands: interpreter, exact: true, options: {code: -e, attached: -i -F, file: -I -r}}
php: {operands: interpreter, exact: true, options: {code: -r, text: -d}}
"lua luajit rscript r julia osascript tclsh expect groovy elixir swift":
  {operands: interpreter, exact: true, options: {code: -e --eval}}
"pwsh powershell": {operands: interpreter, exact: true, options: {code: -c -Command -command}}
"claude codex gemini cursor-agent": {exact: true}
"cmd java sqlite3 psql mysql gdb vi vim nvim emacs ed tmux screen at crontab": {exact: true}
deno:
  exact: true
  subcommands:
    publish: {effect: publish}
    "test fmt lint check": {}
    eval: {operands: awk, exact: true}
bun:
  exact: true
  options: {code: -e --eval -p --print, cd: --cwd}
  subcommands:
    publish: {effect: publish}
    "test install add remove build": {}
    run: {subcommands: {}}
    x: {operands: tool}

# Version control

git:
  options:
    cd: -C --work-tree
    text: -c --config-env --namespace
    file: --git-dir
    flag: -P --no-pager --no-optional-locks --no-replace-objects --literal-pathspecs --bare
    runs: -c --config-env --git-dir --exec-path -p --paginate
    reads: --version
  subcommands:
    "status rev-parse ls-files ls-tree merge-base show-ref name-rev check-ignore check-attr count-objects cherry version":
      {effect: read}
    "describe for-each-ref": {effect: read, operands: text}
    "diff log show blame annotate shortlog rev-list whatchanged range-diff diff-tree diff-files diff-index cat-file":
      effect: read
      options:
        flag: --text --filter
        text: -S -G -n --max-count --grep --author --committer --since --until --after --before
        attached: --format --pretty --date
        file: --output
        tree: --no-index
        runs: --output --ext-diff --textconv --filters
    grep:
      effect: read
      operands: pattern
      options:
        flag: --text
        text: -e -A -B -C -m
        file: -f
        first: -e -f
        attached: -O
        tree: --no-index
        runs: -O --open-files-in-pager --textconv
    branch:
      effect: read
      operands: text
      operands_max: 0
      options:
        text: --sort --format --points-at
        lists: -l --list --contains --no-contains --merged --no-merged
        runs: >-
          -d -D --delete -m -M --move -c -C --copy -f --force -u --set-upstream-to --unset-upstream
          --edit-description -t --track
    tag:
      effect: read
      operands: text
      operands_max: 0
      options:
        text: -m --message --sort --format --points-at
        file: -F --file
        lists: -l --list --contains --no-contains --merged --no-merged
        runs: -d --delete -a --annotate -s --sign -u -f --force -m --message -F --file -v --verify
    config:
      effect: read
      operands: text
      operands_max: 1
      exact: true
      hook_keys: hookspath fsmonitor sshcommand pager editor alias. include helper filter. textconv external
      options:
        file: -f --file
        lists: --get --get-all --get-regexp
        runs: --add --unset --unset-all --replace-all --rename-section --remove-section -e --edit edit
    remote: {effect: read, options: {flag: -v --verbose}, subcommands: {get-url: {effect: read, operands: text}}}
    reflog: {effect: read, options: {text: -n}, subcommands: {show: {effect: read, options: {runs: --output --ext-diff}}}}
    stash:
      options: {text: -m --message}
      subcommands:
        "list show": {effect: read, options: {runs: --output --ext-diff}}
        "push save": {options: {text: -m --message}}
    worktree: {subcommands: {list: {effect: read}}}
    submodule: {subcommands: {status: {effect: read}, foreach: {exact: true}}}
    bisect: {subcommands: {run: {operands: tool}}}
    clean: {effect: delete, here: true, options: {text: -e --exclude}}
    "push send-pack send-email": {effect: publish, operands: text, options: {runs: --receive-pack --exec}}
    "subtree lfs": {options: {text: -P --prefix}, subcommands: {push: {effect: publish, operands: text}}}
    add: {operands: reads}
    "commit merge revert notes":
      {operands: reads, options: {text: -m --message --author --date --trailer, file: -F --file}}
    "fetch pull switch cherry-pick": {operands: text}
    "checkout restore reset rebase rm mv apply am init clone gc": {}
gh:
  options: {text: -R --repo, reads: --version}
  subcommands:
    "pr issue run workflow repo label":
      options: {text: -R --repo}
      subcommands:
        "view list diff checks status":
          {effect: read, operands: text, options: {text: -q --jq -t --template --json -S --search, runs: -w --web}}
        "create edit comment review close merge":
          {operands: text, options: {text: -t --title -b --body -c --comment, file: -F --body-file}}
    release:
      options: {text: -R --repo}
      subcommands:
        "view list": {effect: read, operands: text, options: {runs: -w --web}}
        "create upload": {effect: publish, options: {text: -t --title -n --notes, file: -F --notes-file}}
    gist: {subcommands: {create: {effect: publish}}}
    "auth secret variable extension alias search": {subcommands: {}}
    api: {exact: true, options: {text: -X --method -H --header -q --jq -f --raw-field, file: --input}}
hg: {options: {cd: --cwd -R}, subcommands: {push: {effect: publish}}}

# Packages and builds

cargo:
  options: {cd: -C, text: --config -Z --color, flag: -q --quiet -v --verbose --locked --offline --frozen, reads: -V --version}
  subcommands:
    "publish yank": {effect: publish}
    "build check test run bench clippy fmt doc add remove install update clean tree metadata": {}
"npm pnpm yarn":
  options:
    cd: -C --dir --cwd --prefix
    text: --workspace -F --filter --registry --loglevel
    flag: -g --global -s --silent -r --recursive
    reads: --version
  subcommands:
    "publish unpublish pub": {effect: publish}
    npm: {subcommands: {publish: {effect: publish}}}
    "run run-script workspace workspaces": {subcommands: {}}
    "exec x dlx": {operands: tool, options: {text: -p --package -w --workspace, line: -c --call}}
    "install i ci add remove uninstall update test start build pack version ls audit": {}
"npx bunx pnpx": {operands: tool, options: {text: -p --package, line: -c --call}}
"pip pip3":
  options: {reads: -V --version}
  subcommands:
    "list show freeze": {effect: read, operands: text, options: {runs: --python --log --log-file --local-log}}
    "install uninstall download wheel": {}
uv:
  options: {cd: --directory, text: --project, flag: -q --quiet, reads: -V --version}
  subcommands:
    publish: {effect: publish}
    run:
      operands: tool
      options: {text: --with --python -p --extra --group --package --project, file: --env-file, cd: --directory}
    "pip tool python": {subcommands: {}}
    "sync add remove lock build venv": {}
uvx: {operands: tool, options: {text: --from --with --python -p}}
"poetry pdm hatch pipenv pipx rye flit maturin":
  subcommands:
    "publish upload": {effect: publish}
    run: {operands: tool}
"conda mamba micromamba": {subcommands: {run: {operands: tool, options: {text: -n --name -p --prefix}}}}
bundle: {subcommands: {exec: {operands: tool}}}
twine: {subcommands: {upload: {effect: publish}}}
gem: {subcommands: {"push yank": {effect: publish}}}
dotnet: {subcommands: {nuget: {subcommands: {push: {effect: publish}}}}}
"mvn mvnw": {subcommands: {deploy: {effect: publish}}}
"gradle gradlew": {subcommands: {publish: {effect: publish}}}
"make gmake just ninja":
  options: {cd: -C --directory, file: -f --file --makefile, attached: -j --jobs}
  subcommands: {}
go: {options: {cd: -C}, subcommands: {"mod tool work": {subcommands: {}}}}
"pytest py.test": {options: {text: -k -m}}
"tsc eslint prettier jest vitest mocha mypy pyright black isort flake8 pylint rustc rustfmt gofmt gcc g++ cc clang cmake ctest shellcheck":
  {}

# Containers and clusters

"docker podman nerdctl":
  options: {text: -H --host -c --context -l --log-level, file: --config, runs: -H --host --config, reads: --version}
  subcommands:
    "ps images version": {effect: read, operands: text}
    push: {effect: publish, operands: text}
    "run exec create": {exact: true, options: {text: --name -w --workdir -u --user -p --publish}}
    build: {options: {text: -t --tag, publishes: --push}}
    buildx: {subcommands: {"build bake": {options: {text: -t --tag, publishes: --push}}}}
    "image manifest": {subcommands: {push: {effect: publish, operands: text}, ls: {effect: read, operands: text}}}
    "container volume network system": {subcommands: {"run exec": {exact: true}}}
    compose:
      options: {file: -f --file --env-file, text: -p --project-name --profile}
      subcommands: {push: {effect: publish, operands: text}, "run exec": {exact: true}}
docker-compose:
  options: {file: -f --file --env-file, text: -p --project-name --profile}
  subcommands: {push: {effect: publish, operands: text}, "run exec": {exact: true}}
"kubectl oc":
  options: {text: -n --namespace --context --cluster --user -s --server --as, file: --kubeconfig}
  subcommands:
    "get describe logs top explain": {operands: text, options: {file: --filename --kubeconfig}}
    "exec run debug": {exact: true}
    "config rollout create set auth": {subcommands: {}}
    "apply delete patch scale edit": {}
helm: {options: {text: -n --namespace --kube-context}, subcommands: {push: {effect: publish}}}
