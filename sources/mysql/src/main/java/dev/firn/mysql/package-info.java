/** MySQL and MariaDB as a source, through the binlog. Start at {@code MySqlSource}. */
@NullMarked
package dev.firn.mysql;

import org.jspecify.annotations.NullMarked;
