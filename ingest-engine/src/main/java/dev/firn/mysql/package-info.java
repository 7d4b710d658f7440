/** DESCRIBE. */
@NullMarked
package dev.firn.mysql;

import org.jspecify.annotations.NullMarked;
