"""Classes of content words. A noun that is in no class is treated as a detectable object."""

from redraft.scene.inflection import parse_word_set

COLOR_SYNONYMS = {"grey": "gray", "violet": "purple"}
SHADE_MODIFIERS = parse_word_set(
    "light dark pale bright deep neon pastel navy sky lime olive mint royal baby hot"
)
# Colors before a noun that is not in FOODS: "a ginger cat", but "a ginger cookie".
FOOD_COLORS = parse_word_set("cream ginger")
FOODS = parse_word_set("""
    cheese cake pie puff soup sauce bun donut doughnut cookie biscuit tart ale beer tea soda root
    candy bread snap slice jar bottle pitcher jug plant""")
MATERIALS = parse_word_set("""
    wooden wood metal metallic steel stainless_steel iron copper brass chrome plastic glass ceramic
    porcelain stone marble brick concrete leather rubber paper cardboard fabric cotton wool woolen
    silk velvet denim wicker bamboo crystal clay granite""")
STATE_ADJECTIVES = parse_word_set("""
    big large small little tiny huge giant massive enormous miniature tall short long wide narrow
    thin thick fat slim round square rectangular circular oval triangular spherical cylindrical flat
    old young new elderly antique vintage modern ancient empty full open closed broken wet dry clean
    dirty shiny rusty fluffy furry fuzzy hairy soft smooth rough sharp ripe fresh raw rotten frozen
    happy sad angry sleepy grumpy bald transparent colorful colourful dark bright pale snowy sunny
    cloudy rainy foggy grassy sandy plain blank plaid curly messy tidy asleep awake hot cold""")
# Adjectives that are nouns in phrase-final position.
NOMINAL_ADJECTIVES = parse_word_set(
    "plain orange glass stone brick marble paper iron crystal square oval violet"
)
# Compounds whose first word would otherwise be tagged as an adjective, a verb or a number.
COMPOUNDS = parse_word_set("""
    hot_dog hot_tub hot_air_balloon potted_plant stuffed_animal dining_table dining_room living_room
    parking_meter parking_lot cutting_board frying_pan swimming_pool rocking_chair sleeping_bag
    washing_machine walking_stick watering_can fishing_rod flying_saucer playing_card rolling_pin
    orange_juice orange_tree red_panda teddy_bear blue_jay blue_whale black_hole green_bean
    golden_retriever giant_panda paper_towel rubber_duck sports_ball sports_car top_hat tank_top
    trash_can soda_can tin_can still_life close_up black_and_white sci_fi full_body night_stand
    depth_of_field traffic_light street_light fire_hydrant stop_sign picture_frame jungle_gym
    eye_patch""")

# The nouns of the following classes are never detected or counted.
DEPICTION_NOUNS = parse_word_set("""
    photo photograph picture image pic scene shot snapshot view close_up close-up closeup portrait
    painting drawing illustration sketch render rendering still_life still cartoon artwork art
    depiction photography selfie watercolor watercolour frame composition screenshot clipart""")
# Depiction nouns that can also name an object: "a painting above a sofa".
WALL_ART_NOUNS = parse_word_set("painting picture photo photograph drawing portrait frame")
SCENERY = parse_word_set("""
    background backdrop foreground landscape cityscape scenery horizon distance meadow field grass
    grassland lawn pasture prairie savanna savannah garden yard backyard park forest wood jungle
    beach sand shore coast seaside sea ocean lake river pond stream waterfall desert snow ice
    mountain hill hillside valley canyon cliff cave island swamp farm countryside wilderness nature
    city town village street road highway alley sidewalk pavement path trail track runway
    parking_lot room living_room dining_room kitchen bedroom bathroom office classroom library hall
    hallway studio restaurant cafe market store shop zoo airport station stadium court playground
    harbor harbour interior space galaxy universe world sunset sunrise dusk dawn night day morning
    evening afternoon winter summer spring autumn rain fog mist storm sunlight moonlight sunshine
    shade dirt mud gravel area setting environment surface enclosure corner wild intersection region
    crater arctic antarctic antarctica tundra glacier rainforest woodland marsh lagoon reef dune
    orchard vineyard ranch plaza courtyard patio porch terrace balcony rooftop garage basement attic
    gym museum gallery theater theatre arena laboratory lab workshop warehouse factory hospital
    supermarket mall bakery diner pub lobby corridor dungeon kingdom realm skyline roadside
    riverbank shoreline wasteland battlefield graveyard cemetery neighborhood suburb surrounding
    daylight twilight midnight noon blizzard thunderstorm plain""")
# With "the", these name the setting or the viewpoint of the image.
UNIQUE_REFERENTS = parse_word_set("sun moon earth viewer future")
# Scenery that locates an object, so the open claim names the object too.
SURFACES = parse_word_set(
    "wall floor ground ceiling roof sky air water background foreground distance"
)
PARTS = parse_word_set("""
    head face eye eyebrow ear nose mouth lip tooth tongue chin cheek neck shoulder arm hand finger
    thumb leg knee foot toe limb body torso chest back belly lap skin hair beard moustache mustache
    fur tail wing paw claw horn antler tusk fang hoof beak fin tentacle whisker mane hump pupil
    freckle wrinkle scar tattoo smile expression side end edge tip surface stripe spot dot petal
    stem string hole layer tier level storey story front rear piece part slice half base rim
    cover rind peel bristle floret hull fuselage snout nostril plumage facade exterior tabletop
    countertop accent marking trim""")
WEARABLE_NOUNS = parse_word_set("""
    hat cap helmet mask shirt t-shirt jacket coat dress suit tie bowtie scarf glove shoe boot sock
    glasses sunglasses goggles pants trousers jeans shorts skirt sweater clothes belt crown earring
    necklace collar saddle leash top_hat""")
# Objects when standalone, but parts when they have a possessor.
COMPONENT_NOUNS = WEARABLE_NOUNS | parse_word_set("""
    wheel tire tyre door window handle lid label button pocket sleeve drawer shelf screen key blade
    sail mast engine headlight light chimney tower branch leaf feather scale seat armrest knob strap
    rider driver seed topping number numeral logo trunk""")
UNCOUNTABLE_NOUNS = parse_word_set("""
    k d mm cm m km meter metre inch mile ft lb kg bit px pixel dpi fps mp megapixel degree percent
    hour minute second week month year century decade am pm o'clock time x s th point dimension bite
    quarter third pair set row line stack pile group kind type sort lot bunch couple herd flock
    crowd variety array collection amount series cluster heap thing object item one way idea concept
    dream sense feeling love hope fear joy peace war life death soul spirit god end limit rule
    reason doubt name title word letter lettering graffiti font text caption writing watermark
    signature shadow reflection pattern design shape form figure size version copy variation mistake
    error defect flaw artifact artefact duplicate distortion deformity nudity makeup clothing food
    smoke fire steam wind sound music fun display sale vacation holiday party concert wedding game
    trip adventure journey battle fight race top bottom middle center centre outline border crop
    cropping noise grain gradient glare mood ray beam care trace warning clue worry hint hybrid
    cross mix blend combination silhouette scent glow blemish ratio song chess checker family team
    band nap touch sheen highlight curve patch grain position contour streak scratch splash""")
# Objects only with a determiner or in the plural: "a light", but "under natural light".
MASS_NOUNS = parse_word_set("light glass stone paper oil paint gold silver chalk wire cloth armor")
ABSTRACT_SUFFIXES = ("ness", "ity", "ism", "tion", "sion", "ence", "ance", "ology")
# After a number, these form a measure phrase: "two story houses", "5 year old boys".
MEASURE_NOUNS = parse_word_set("""
    k d s x mm cm m km meter metre inch foot ft mile pound bit year month week day hour minute star
    story storey piece leaf door wheel point course tier layer bedroom seat lane way string tone
    quarter panel punch dimensional""")
# Objects that ABSTRACT_SUFFIXES or the dictionary would exclude.
CONCRETE_NOUNS = parse_word_set("""
    fence ambulance television mansion prism lotion potion carnation remote ghost demon devil
    goddess hero villain character friend drier present""")
# After "a", these introduce a plural: "a good many cats".
QUANTITY_ADJECTIVES = parse_word_set("good great whole full mere further")
SUPPORTS = parse_word_set("table desk counter bench shelf plate tray bed couch sofa chair")
GROUND = parse_word_set("floor ground grass lawn road street sidewalk pavement sand beach")
PEOPLE = parse_word_set("man woman boy girl child kid baby lady guy toddler player rider")

# Adjectives of style, quality or opinion, which are never verified.
SUBJECTIVE_MODIFIERS = parse_word_set("""
    realistic photorealistic hyperrealistic photo-realistic hyper-realistic ultra-realistic ultra
    hyper super highly very extremely detailed intricate beautiful gorgeous stunning amazing epic
    majestic cute adorable lovely pretty nice elegant cozy cosy delicious tasty cool perfect simple
    professional cinematic dramatic aesthetic surreal whimsical stylized stylised minimalist vibrant
    vivid award-winning high-quality high-resolution hd uhd hdr 4k 8k 16k 2d 3d anime cartoon
    digital isometric abstract impressionist dreamy moody atmospheric ethereal ornate charming
    sleek lifelike photographic identical distinct striking unusual typical standard classic""")
STYLE_NOUNS = parse_word_set("""
    style quality resolution definition detail lighting illumination focus bokeh blur exposure
    contrast saturation color colour tone hue texture shading perspective angle atmosphere vibe
    masterpiece realism photorealism hyperrealism surrealism impressionism cubism minimalism
    depth_of_field artstation deviantart behance pixiv cgsociety aesthetic""")
# A noun before one of these does not modify it: "seagull masterpiece", unlike "rim lighting".
STANDALONE_STYLE = parse_word_set("""
    masterpiece quality resolution bokeh realism photorealism hyperrealism depth_of_field artstation
    deviantart behance pixiv cgsociety""")
# Concrete nouns that name a kind of lighting.
STYLE_SOURCES = parse_word_set("""
    rim back side edge key spot stage candle fire torch lamp sun moon window sky night day hour
    point accent flash ring lantern laser led sunset sunrise morning evening movie theater box""")
# After a preposition these can select some objects from others: "one ball in focus".
SELECTIVE_STYLE = parse_word_set("focus blur color colour")
# Adjectives of style words that are not listed as adjectives elsewhere.
STYLE_MODIFIERS = parse_word_set("""
    good great top highest finest fine insane extreme incredible excellent maximum max rich warm
    muted natural ambient global dynamic subtle deep shallow light neon moody bold strong""")
# These denote a style only in a tag: a blender is also an object.
_TAG_WORDS = parse_word_set("""
    styled res lit blurry lens palette trending octane unreal engine vray v-ray redshift blender cgi
    raytracing raytraced tracing volumetric baroque nouveau deco fantasy sci-fi sci_fi cyberpunk
    steampunk vaporwave synthwave manga pixar ghibli disney vector matte oil acrylic gouache ink
    charcoal pastel monochrome black_and_white sepia film dslr kodak fujifilm nikon iso macro aerial
    symmetrical symmetry sharp smooth crisp award winning concept dof wallpaper rendered k mm hq
    best high low lowres post-processing poly impressionistic surrealist high-contrast
    wide-angle canvas long-shot wide-shot mid-shot medium-shot low-angle high-angle elevation""")
STYLE_TAGS = SUBJECTIVE_MODIFIERS | DEPICTION_NOUNS | STYLE_NOUNS | _TAG_WORDS
# Words that denote a style only before an entry of STYLE_TAGS.
MEDIUM_MODIFIERS = parse_word_set(
    "life pencil pixel clip line stock studio wide full_body street product flat soft d"
)
ADJECTIVE_HEADS = NOMINAL_ADJECTIVES | DEPICTION_NOUNS  # Adjectives that can head a noun phrase.
TEXT_INTRODUCERS = parse_word_set(
    "text word phrase title caption message slogan reading written sign banner"
)

# The suffixes -ing and -ed identify any verb. These verbs are recognized in all their forms.
POSTURE_VERBS = parse_word_set(
    "sit stand lie lay rest perch sleep balance stack park crouch curl seat nap pose"
)
AIRBORNE_VERBS = parse_word_set("fly hover float hang jump")
VERBS = (
    POSTURE_VERBS
    | AIRBORNE_VERBS
    | parse_word_set("""
    hold wear ride carry eat drink play run walk swim chase look watch read pull push throw catch
    kick show reach appear seem get go lean graze drive climb cross face stare gaze smile laugh cry
    dance sing cook hide cover surround fill shine glow grow wait give make take use bark roll loom
    rise fall bloom soar glide roam wander drift leap overlook""")
)
# With the noun before them, these form one adjective: "moss covered", "raven haired".
COMPOUND_PARTICIPLES = parse_word_set("""
    covered shaped sized themed filled powered aged clad haired eyed faced skinned winning""")
PAST_FORMS = parse_word_set(
    "sat stood held worn ridden eaten hung hidden made drawn seen built lit stuck written"
)
NOT_VERBS = parse_word_set("""
    building painting drawing ceiling lighting clothing rendering setting morning evening wedding
    viking earring pudding dumpling duckling seedling icing frosting topping railing awning stocking
    sibling lightning stuffing starling carving bobsled seed weed reed steed speed moped flatbed
    seaweed tweed hundred""")
NOT_ADVERBS = parse_word_set("""
    fly butterfly dragonfly firefly jelly belly lily family holly dolly lolly bully assembly italy
    ugly silly woolly wooly chilly friendly lonely grizzly jolly""")
