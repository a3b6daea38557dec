# set-version.pl OLD NEW <PROGRAM >COPY: changes the version and the minor that Go's linker set in a program of
# Kubernetes. The new text goes over the build's id, which nothing reads, and each string's header is pointed there.
use strict;
my ($old, $new) = @ARGV;
my $program = do { local $/; <STDIN> };

my $segment = unpack 'x32 Q<', $program;
$segment += 56 until unpack("x$segment L<", $program) == 1;    # the first loaded one maps the file's start
my $base = unpack "x$segment x16 Q<", $program;

my $note = index $program, pack('L<3', 4, 83, 4) . "Go\0\0";
die "the program has no build id\n" if $note < 0;
my $room = $note + 16;
substr($program, $room, length $new) = $new;

my ($old_minor) = $old =~ /\.(\d+)\./;
for (my $text = 0; ($text = index $program, "$old\0", $text + 1) >= 0;) {
	my $header = index $program, pack('Q<2', $base + $text, length $old);
	next if $header < 0;
	substr($program, $header, 16) = pack 'Q<2', $base + $room, length $new;

	# The minor is a variable of the same package, so its header lies close by.
	for my $near (map { $header + 16 * $_ } -4 .. 4) {
		my ($address, $length) = unpack 'Q<2', substr($program, $near, 16);
		next unless $length == 2 && $address > $base && substr($program, $address - $base, 2) eq $old_minor;
		substr($program, $near, 8) = pack 'Q<', $base + $room + length 'v1.';
	}
}
print $program;
