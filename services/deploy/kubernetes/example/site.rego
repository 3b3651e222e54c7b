# Your own rules. They can only narrow what the shipped rules allow.
package chartgate.site
