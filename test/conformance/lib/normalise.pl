# Makes a transcript independent of run order, clock and host. Replacements for
# ids and times keep their width, so column alignment is still compared.
use strict;
use warnings;

my $work = shift;
my (%name, $jobs);
while (my $line = <STDIN>) {
    $line =~ s/ +$//;
    $line =~ s/\Q$work\E/<WORK>/g;
    $line =~ s/\b20[0-8]\d-\d\d-\d\dT\d\d:\d\d:\d\d/YYYY-MM-DDThh:mm:ss/g;
    $line =~ s/^\w{3} \w{3} [ \d]\d \d\d:\d\d:\d\d \d{4}$/<DATE>/;
    $line =~ s/CANCELLED by [1-9]\d*/CANCELLED by UID/g;
    $line =~ s/\b(u1|u2)\(\d+\)/$1(ID)/g;
    $line =~ s/(?<!\d)(0*)(7\d{4})(?!\d)/$1 . ($name{$2} \/\/= sprintf '<J%02d>', ++$jobs)/ge;
    print $line;
}
