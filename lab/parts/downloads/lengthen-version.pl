# lengthen-version.pl OLD NEW <PROGRAM >COPY: changes the version that Go's linker set in a program to
# one that is a character longer. That takes the NUL after the text, and the length in the string's header.
use strict;
my ($old, $new) = @ARGV;
my $program = do { local $/; <STDIN> };

my $segment = unpack 'x32 Q<', $program;
$segment += 56 until unpack("x$segment L<", $program) == 1;    # the first loaded one maps the file's start
my $base = unpack "x$segment x16 Q<", $program;

while ((my $text = index $program, "$old\0") >= 0) {
	substr($program, $text, length $new) = $new;
	my $header = index $program, pack('Q<2', $base + $text, length $old);
	substr($program, $header + 8, 8) = pack 'Q<', length $new if $header >= 0;
}
print $program;
