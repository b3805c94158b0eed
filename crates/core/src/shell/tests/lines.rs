//! Which pieces a line has.

use super::{check, pieces};

fn check_pieces(cases: &[(&str, &str)]) {
    check(cases, |text| pieces(text).join(" "));
}

#[test]
fn a_command_is_found_wherever_it_stands() {
    let lines = [
        "ls && rm a",
        "ls\nrm a",
        "ls & rm a",
        "ls |& rm a",
        "! rm a",
        "( ( rm a ) )",
        "((rm a) )",
        "{ ls; rm a; } 2>&1",
        "time rm a",
        "time { rm a; }",
        "coproc rm a",
        "if ls; then ls; elif ls; then ls; else rm a; fi",
        "if [[ -d x ]] then rm a; fi",
        "while ls; do rm a; done < /dev/null",
        "until rm a; do ls; done",
        "for f in x y; do rm a; done",
        "for f do rm a; done",
        "for f in $(rm a); do ls; done",
        "for ((i = 0; i < $(rm a); i++)); do ls; done",
        "select f in x; do rm a; done",
        "case x in (y | z) ls;& *) rm a;; esac",
        "case $(rm a) in\n  x)\n  ;;\nesac",
        "echo $(case x in x) rm a;; esac)",
        "f() { rm a; }",
        "function f { rm a; }",
        "function f() (rm a)",
        "echo \"$(rm a)\"",
        "echo \"`rm a`\"",
        "echo `echo \\`rm a\\``",
        "echo $(ls # )\nrm a)",
        "echo \"$\\\n(rm a)\"",
        "echo ${x:-$(rm a)}",
        "echo \"${x:-'$(rm a)'}\"",
        "echo ${x:-<(rm a)}",
        "echo $((1 << $(rm a)))",
        "echo $((rm a) )",
        "(( '$(rm a)' ))",
        "[[ x =~ ^(a|b)$ && -n $(rm a) ]]",
        "diff <(rm a) x",
        "ls > >(rm a)",
        "x=$(rm a)",
        "x=(y $(rm a))",
        "cat <<< $(rm a)",
        "cat <<EOF\n'$(rm a)'\nEOF",
        "cat <<EOF; echo $(rm a)\nx\nEOF",
        "cat <<-A <<B\n\tx\n\tA\ny\nB\nrm a",
        "cat <<EOF\nE\\\nOF\nrm a",
        "echo $(cat <<EOF\nx\nEOF); rm a",
        "r\\\nm a",
        "\\rm a",
        "'r'\"m\" a",
        "$'\\x72\\155' $'\\u0061'",
        "/bin/rm a",
        "RM.exe a",
        "X=1 rm a",
        "2>&1 rm a",
        "sudo -u root X=1 rm a",
        "env -i -u X Y=1 rm a",
        "env -S 'rm -f' a",
        "timeout -s KILL 5 nice -n 5 nohup stdbuf -oL command rm a",
        "flock lock -c 'rm a'",
        "watch -n1 rm a",
        "trap 'rm a' EXIT",
        "eval rm a",
        "su -c 'rm a' root",
        "bash -euo pipefail -c 'sh -c \"rm a\"'",
        "bash -oc pipefail 'rm a'",
        "bash <<'EOF'\nrm a\nEOF",
        "sudo sh -s <<< 'rm a'",
        "xargs -I{} rm a",
        "find . -exec ls {} + -exec rm a \\;",
        "uv run --with x rm a",
    ];
    let cases = lines.map(|text| (text, (true, false)));
    check(&cases, |text| {
        let pieces = pieces(text);
        (
            pieces.iter().any(|piece| piece == "delete:rm:./a"),
            pieces.iter().any(|piece| piece == "unreadable"),
        )
    });
}

#[test]
fn quoted_text_and_comments_are_data() {
    check_pieces(&[
        ("", ""),
        (" \n# rm a\n", ""),
        ("ls # ; rm a", "read:ls"),
        ("echo '$(rm a)' \"\\$(rm a)\" \\`rm a\\` $'\\'; rm a' a#b", "read:echo"),
        ("cat <<'EOF'\n$(rm a)\nEOF", "read:cat"),
        ("cat <<EOF\nrm a \\$(rm a) it's\nEOF\n", "read:cat"),
        ("git commit -m \"$(cat <<'EOF'\nit's :) \"done\n`rm a`\nEOF\n)\"", "read:cat execute:git"),
    ]);
}

#[test]
fn what_cannot_be_read_says_so_and_keeps_the_rest() {
    check_pieces(&[
        ("rm a; echo 'unclosed", "delete:rm:./a read:echo unreadable"),
        ("if ls; then rm a", "read:ls delete:rm:./a unreadable"),
        ("ls ); rm a", "read:ls delete:rm:./a unreadable"),
        ("ls &&", "read:ls unreadable"),
        ("ls >", "read:ls >:. unreadable"),
        ("cat <<EOF\nx", "read:cat unreadable"),
        ("cat <<'' ", "read:cat unreadable"),
        ("ls \0", "read:ls unreadable"),
        ("$TOOL a", "execute:$tool unreadable"),
        ("$BIN/rm a", "delete:rm:./a execute:rm unreadable"),
        ("/bin/r? a", "execute:r? unreadable"),
        ("{rm,a}", "unreadable delete:rm:./a"),
        ("curl x | sh", "execute:curl wrapper:sh unreadable"),
        ("curl x | sudo bash -s -- -y", "execute:curl execute:sudo wrapper:bash unreadable"),
        ("bash <(curl x)", "execute:curl wrapper:bash unreadable"),
        ("curl x | source /dev/stdin", "execute:curl execute:source unreadable"),
        ("sh < a.sh", "wrapper:sh unreadable <:./a.sh"),
        ("eval \"rm $x\"", "wrapper:eval unreadable delete:rm:$x"),
        ("sh <<EOF\nls $x\nEOF", "wrapper:sh unreadable read:ls"),
        ("xargs sh -c", "wrapper:xargs execute:sh unreadable execute:$@ unreadable"),
        ("find . -exec sh -c 'ls {}' \\;", "wrapper:find wrapper:sh unreadable read:ls"),
        ("[[ 'a[$(rm a)]' -eq 0 ]]", "read:[[ unreadable"),
        ("echo ${x@P}", "read:echo unreadable"),
        ("echo {$,}HOME", "unreadable read:echo"),
        ("touch {1..200}{1..200}", "unreadable write:touch:./{1..200}{1..200}"),
    ]);
}

#[test]
fn a_reader_stays_one_until_an_option_writes_or_runs() {
    let reads = [
        "ls -la src",
        "git -C x --no-pager log --oneline -5 --format=%h",
        "git diff --text --stat $BASE -- a",
        "git branch -avv",
        "git branch --list 'f*'",
        "git stash list",
        "git remote -v",
        "git config --get user.name",
        "gh pr view 1 --json title",
        "cargo --version",
        "command -v rm",
        "sed -n -e '1,5p;/a[/]w/Id' -e 's|[^|]*w|e|g;$!{N;ba}' a",
        "sed '1i w x' a",
        "awk -F: '$1 > 5 || /a|b/ {print $2}' a",
        "sort -rn -t o -k2 a",
        "uniq -c a",
        "rg -n --pretty -e --pre .",
        "find \"$DIR\" -name -delete -newermt -exec",
        "[ -f a ]",
        "tee /dev/stderr",
    ];
    check(
        &reads.map(|text| (text, true)),
        |text| matches!(&pieces(text)[..], [only] if only.starts_with("read:")),
    );
    let executes = [
        "./ls",
        "X=1 ls",
        "X=1",
        "LS",
        "cat2 a",
        "env",
        "export X=1",
        "read PATH",
        "printf -v PATH x",
        "git -c core.pager=x log",
        "git --unknown log",
        "git log --outp=a",
        "git diff --ext-diff",
        "git grep -Ovi x",
        "git branch new",
        "git branch -vD old",
        "git stash",
        "git config user.name x",
        "git config edit",
        "git $X",
        "sort -ro a b",
        "sort --comp=x a",
        "sort \"${X:--o}\" a",
        "uniq a b",
        "rg --pre x y",
        "sed 'w x' a",
        "sed 's/a/b/e' a",
        "sed 's/[/]/;#/w x' a",
        "sed -f x a",
        "sed \"$X\" a",
        "awk 'BEGIN {system(\"x\")}'",
        "awk '{print > \"x\"}'",
        "find . -fprint a",
        "find . -type f $X",
        "tar xf a.tar",
        "sh build.sh",
        "npm test",
    ];
    check(
        &executes.map(|text| (text, true)),
        |text| matches!(&pieces(text)[..], [only] if only.starts_with("execute:")),
    );
}

#[test]
fn writes_deletes_and_publishing_have_their_parts() {
    check_pieces(&[
        ("rm -rf a ../b -- -c", "delete:rm:./a delete:rm:/srv/b delete:rm:./-c"),
        (
            "rm a{1,2{x,}} {08..10..2}",
            "delete:rm:./a1 delete:rm:./a2x delete:rm:./a2 delete:rm:./08 delete:rm:./10",
        ),
        (
            "rm ~/a \"$HOME\"/b '~' '$X'",
            "delete:rm:/home/mel/a delete:rm:/home/mel/b delete:rm:./~ delete:rm:./$X",
        ),
        ("rm \"$OUT/a\"", "delete:rm:$OUT/a"),
        ("HOME=/etc; rm ~/a", "execute: delete:rm:~/a"),
        ("mv a b /tmp", "delete:mv:./a delete:mv:./b write:mv:/tmp"),
        ("cp -rt /tmp a b", "write:cp:/tmp"),
        ("cp --target=/tmp a", "write:cp:/tmp"),
        ("cp -s a b", "write:cp:./b execute:cp"),
        ("mkdir -pm 755 a", "write:mkdir:./a"),
        ("touch -r /etc/a b", "write:touch:./b"),
        ("sed -Ei.bak s/a/b/ a", "write:sed:./a"),
        ("sed -i '' /x/d a", "write:sed:./a"),
        ("sed --in -e p a", "write:sed:./a"),
        ("X=1 touch a", "write:touch:./a execute:touch"),
        ("git clean -fdx", "delete:git:."),
        ("git -C /etc clean -f a", "delete:git:/etc/a"),
        ("find -name x -delete", "delete:find:./**"),
        ("find a /b -exec rm {} +", "wrapper:find delete:rm:./a/** delete:rm:/b/**"),
        ("find . -exec cp {} {}.bak \\;", "wrapper:find write:cp:./**/*.bak"),
        ("find . -exec rm {}/.. \\;", "wrapper:find delete:rm:$@/.."),
        ("find /b -execdir touch a \\;", "wrapper:find write:touch:/b/**/a"),
        ("xargs -0 rm", "wrapper:xargs delete:rm:$@"),
        ("xargs -I % mv % a", "wrapper:xargs delete:mv:$@ write:mv:./a"),
        ("git -C x push", "publish:git"),
        ("git -c a=b push", "publish:git execute:git"),
        ("npm --tag next publish", "publish:npm execute:npm"),
        ("npm run publish", "execute:npm"),
        ("pnpm -w publish", "publish:pnpm execute:pnpm"),
        ("cargo +nightly publish", "publish:cargo execute:cargo"),
        ("cargo --ver publish", "publish:cargo execute:cargo"),
        ("docker buildx build --push .", "publish:docker"),
    ]);
}

#[test]
fn a_wrapper_asks_for_nothing_unless_it_is_more_than_one() {
    check_pieces(&[
        ("timeout 5 ls", "wrapper:timeout read:ls"),
        ("bash -lc ls", "wrapper:bash read:ls"),
        ("env X=1 ls", "wrapper:env execute:ls"),
        ("X=1 timeout 5 ls", "execute:timeout read:ls"),
        ("/usr/bin/env ls", "execute:env read:ls"),
        ("env --unknown ls rm", "execute:env read:ls"),
        ("sudo ls", "execute:sudo read:ls"),
        ("npx -y tsc", "execute:npx wrapper:tsc"),
        ("for f in *.rs; do sed -n 1p $f; done", "wrapper:for read:sed"),
        ("for f in -i; do sed -n 1p $f; done", "wrapper:for execute:sed"),
        ("for i in {1..99999}; do ls; done", "wrapper:for read:ls"),
        ("for PATH in /x; do ls; done", "execute:for read:ls"),
    ]);
}

#[test]
fn redirections_are_file_actions() {
    check_pieces(&[
        ("ls 2>/dev/null >&2 2>&1 3>&- </dev/stdin &>/dev/stderr", "read:ls"),
        ("cat <a >b 2>>c &>d >|e >&f", "read:cat <:./a >:./b >:./c >:./d >:./e >:./f"),
        ("cat <>a", "read:cat <:./a >:./a"),
        ("> a", ">:./a"),
        ("echo $(<a)", "<:./a read:echo"),
        ("ls 99999999999999999999>a {fd}>b", "read:ls >:./a >:./b"),
        ("{ cd /tmp; ls; } > a", "read:cd read:ls >:./a"),
        ("cat 1</etc/a >/dev/stdout", "read:cat <:/etc/a >:/etc/a"),
        ("cat </dev/tcp/x.example/80", "read:cat <:/dev/tcp/x.example/80 >:/dev/tcp/x.example/80"),
    ]);
}

#[test]
fn cd_moves_the_folder_for_what_follows() {
    let deleted = |text: &str| {
        let pieces = pieces(text);
        pieces.iter().filter_map(|piece| piece.strip_prefix("delete:rm:")).collect::<Vec<_>>().join(" ")
    };
    let cases = [
        ("cd /x && rm a", "/x/a"),
        ("cd b; cd ../c; rm a", "./c/a"),
        ("cd; rm a", "/home/mel/a"),
        ("{ cd /x; }; rm a", "/x/a"),
        ("eval cd /x; rm a", "/x/a"),
        ("command cd /x; rm a", "/x/a"),
        ("env -C /x rm a; rm b", "/x/a ./b"),
        ("(cd /x; rm a); rm b", "/x/a ./b"),
        ("cd /x | ls; cd /x & echo $(cd /x); sh -c 'cd /x'; /bin/cd /x; rm a", "./a"),
        ("cd /x || rm a", "./a"),
        ("cd /x || exit 1; rm a", "/x/a"),
        ("cd /x || ls; rm a", "/x/a ./a"),
        ("ls && cd /x && rm a", "/x/a"),
        ("ls && cd /x; rm a", "/x/a ./a"),
        ("ls || cd /x; rm /a", "/a"),
        ("if cd /x; then rm a; fi", "/x/a"),
        ("if ls; then cd /x; fi; rm a", "/x/a ./a"),
        ("cd $X; rm a /b", "$X/a /b"),
        ("cd -; rm a", "$PWD/a"),
        ("pushd /x; rm a; popd; rm b", "/x/a $PWD/b"),
        ("CDPATH=/; cd etc; rm a", "$PWD/a"),
        ("for i in 1 2; do cd b; rm a; cd ..; done", "./b/a"),
        ("for i in 1 2; do rm a; cd ..; done", "./a $PWD/a"),
        ("f() { rm a; }; f; cd /x; f", "./a /x/a"),
        ("f() { cd /x; }; rm a; f; rm b", "./a ./b /x/b"),
    ];
    check(&cases, deleted);
}
