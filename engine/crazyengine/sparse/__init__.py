"""The input of a sparse network: the features that a position and each of its legal moves have.

A feature is a fact such as "our knight stands on f3, is attacked and is defended". Its number is a row of one of the
network's two tables, which the network adds up. `groups` lists all kinds of features, and a `FeatureLayout` (in
`layout`) chooses among them. `survey` turns the board and finds what both sides attack. From that, `position_features`,
`variant_features` and `move_features` work out the rows.
"""
